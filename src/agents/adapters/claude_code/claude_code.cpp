// Defines the agent claude-code: its options, its installation and its command line.
#include "agents/adapters/claude_code/claude_code.hpp"

#include "agents/adapters/agent_table.hpp"
#include "agents/install/extensions.hpp"
#include "agents/install/packages.hpp"

namespace sandfork {
namespace {

using namespace agents;

constexpr const char* kName = "claude-code";
constexpr const char* kVersion = "2.1.358";
constexpr const char* kUrlVariable = "ANTHROPIC_BASE_URL";
constexpr const char* kAnthropicUrl = "https://api.anthropic.com";

std::string program() { return bin_folder_of(kName) + "/claude"; }
/// The path to which the settings from `plugin install` move if the user has a settings file.
std::string plugin_settings() { return folder_of(kName) + "/plugin-settings.json"; }
Env quiet() {
  return {{"DISABLE_AUTOUPDATER", "1"}, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"}};
}

void install_program(const std::string& version, const InstallTarget& target) {
  const std::string package = std::string("@anthropic-ai/claude-code-linux-") +
                              (target.machine() == "x86_64" ? "x64" : "arm64") +
                              (target.has_musl() ? "-musl" : "");
  const auto archive = fetch_from_npm(target, package, version);
  target.tell("Installing claude-code " + version);
  unpack(target, archive, "package/", bin_folder_of(kName));
  require_version(target, program(), version);
}

/// Returns the text of .claude.json. It refers to variables, which claude-code expands.
std::string mcp_config(const std::vector<McpServer>& servers) {
  std::vector<Json::Member> entries;
  for (const McpServer& server : servers) {
    const McpVariables variables(server, entries.size());
    Env values;
    for (const auto& [name, variable] : variables.names())
      values[name] = variables.scheme_of(name) + "${" + variable + "}";
    entries.emplace_back(server.name, server.url.empty()
                                          ? Json::object({{"type", "stdio"},
                                                          {"command", server.command},
                                                          {"args", server.args},
                                                          {"env", values}})
                                          : Json::object({{"type", "http"},
                                                          {"url", "${" + variables.url() + "}"},
                                                          {"headers", values}}));
  }
  return Json::object({{"mcpServers", Json::object(entries)}}).pretty();
}

std::vector<NativePlugin> native_plugins(const ClaudeCodeOptions& options) {
  std::vector<NativePlugin> plugins;
  plugins.reserve(options.plugins.size());
  for (const auto& [marketplace, name] : options.plugins)
    plugins.push_back({{marketplace.name, marketplace.source, marketplace.ref}, name});
  return plugins;
}

InstallPlan make_plan(const ClaudeCodeOptions& options, const ConfigFile& settings,
                      const Provider& provider, const TaskOptions& task) {
  InstallPlan plan{
      .program = {{options.version, std::bind_front(install_program, options.version)}},
      .manifest = {{"version", options.version},
                   {"mcp_servers", describe_servers(options.mcp_servers)},
                   {"native_config_file", settings.describe(kName)}}};
  plan_skills(plan, options.skills, options.project, SkillLayout::claude, provider, task);
  const MarketplaceRules rules{kName,
                               program(),
                               quiet(),
                               {".claude-plugin/marketplace.json"},
                               {".claude-plugin/plugin.json"},
                               "install"};
  const InstallPart plugins =
      plan_plugins(plan, native_plugins(options), options.project, rules, provider, task);
  const bool has_plugins = !options.plugins.empty();
  const auto install_settings = [=](InstallTarget& target) {
    const std::string path = target.home() + "/.claude/settings.json";
    if (has_plugins) {
      for (const auto& written : {path, target.home() + "/.claude/plugins", plugin_settings()})
        target.claim(written);
      plugins.install(target);
      if (settings) target.sandbox().files().move(path, plugin_settings());
    }
    if (settings) target.put_file(path, settings.bytes);
  };
  plan.extensions.push_back({plugins.key + settings.bytes, install_settings});
  if (options.mcp_servers.empty()) return plan;
  const std::string config = mcp_config(options.mcp_servers);
  plan.extensions.push_back({config, [=](InstallTarget& target) {
                               target.put_file(target.home() + "/.claude.json", config);
                             }});
  return plan;
}

ClaudeLaunch launch_for(const ClaudeCodeOptions& options, const ConfigFile& settings) {
  // The sandbox provides the isolation, so by default claude-code skips its permission prompts. It
  // allows root to do that only if IS_SANDBOX is set.
  const std::string mode = settings.values["permissions"]["defaultMode"].text();
  const bool is_chosen =
      mode == "plan" || mode == "dontAsk" || mode == "default" || mode == "acceptEdits";
  ClaudeLaunch launch{.argv = {program()},
                      .env = quiet(),
                      .permission_mode = is_chosen ? mode : "bypassPermissions",
                      .sets_domain_check = !settings.values["skipWebFetchPreflight"].is_null(),
                      .background_grace = options.background_grace};
  launch.env.merge(Env{{"IS_SANDBOX", "1"},
                       {"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1"},
                       {"CLAUDE_CODE_ENABLE_TELEMETRY", "1"},
                       {"CLAUDE_CODE_ENHANCED_TELEMETRY_BETA", "1"},
                       {"OTEL_TRACES_EXPORTER", "otlp"},
                       {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"}});
  if (!options.plugins.empty() && !options.settings_file.empty())
    launch.argv.push_back("--settings=" + plugin_settings());
  for (const McpServer& server : options.mcp_servers) launch.mcp_servers.push_back(server.name);
  for (const NativePlugin& plugin : native_plugins(options))
    launch.plugins.push_back(id_of(plugin));
  return launch;
}

AgentFactory read_claude_code(const environments::Setting& table,
                              const std::filesystem::path& project) {
  ClaudeCodeOptions options{.base_url = table["base_url"].expanded_or_empty(),
                            .mcp_servers = read_servers(table["mcp_servers"]),
                            .settings_file = table["settings_file"].text_or_empty()};
  table["settings_file"].checking(
      [&] { ConfigFile::read_claude_settings(project, options.settings_file); });
  for (const auto& [from, name] : read_plugins(table["plugins"], project, false))
    options.plugins.push_back({{from.name, from.source, from.ref}, name});
  return read_coding_agent(options, claude_code_agent, table, project);
}

}  // namespace

Agent claude_code_agent(ClaudeCodeOptions options) {
  options.project = std::filesystem::current_path() / options.project;
  options.version = choose_version(options.version, kVersion);
  const auto settings = ConfigFile::read_claude_settings(options.project, options.settings_file);
  validate_skills(options.skills, options.project);
  for (const NativePlugin& plugin : native_plugins(options))
    validate_plugin(plugin, options.project);
  return make_agent({.name = kName,
                     .plan = std::bind_front(make_plan, options, settings),
                     .api = ModelApi{"ANTHROPIC_API_KEY", kUrlVariable, kAnthropicUrl,
                                     options.api_key, options.base_url},
                     // The logins are in claude-code's own order of preference.
                     .logins = {{"ANTHROPIC_AUTH_TOKEN", kUrlVariable, kAnthropicUrl},
                                {"ANTHROPIC_API_KEY", kUrlVariable, kAnthropicUrl},
                                {"CLAUDE_CODE_OAUTH_TOKEN", kUrlVariable, kAnthropicUrl}},
                     .mcp_servers = options.mcp_servers,
                     .send = std::bind_front(send_to_claude, launch_for(options, settings)),
                     .post_setup = options.post_setup,
                     .pre_teardown = options.pre_teardown,
                     .reports_cost = ReportsCost::always});
}

AgentKind agents::claude_code_kind() {
  return {.name = kName,
          .read = read_claude_code,
          .keys = {"version", "api_key", "base_url", "mcp_servers", "skills", "plugins",
                   "settings_file", "post_setup", "pre_teardown", "background_grace"},
          .tools = {"Agent",          "AskUserQuestion",
                    "Bash",           "CronCreate",
                    "CronDelete",     "CronList",
                    "Edit",           "EnterPlanMode",
                    "EnterWorktree",  "ExitPlanMode",
                    "ExitWorktree",   "Glob",
                    "Grep",           "ListAgents",
                    "Monitor",        "NotebookEdit",
                    "Read",           "ReportFindings",
                    "ScheduleWakeup", "SendMessage",
                    "Skill",          "Task",
                    "TaskStop",       "TodoWrite",
                    "ToolSearch",     "WebFetch",
                    "WebSearch",      "Workflow",
                    "Write"}};
}

}  // namespace sandfork
