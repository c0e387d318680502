// Installing claude-code and its extensions.
#include "agents/adapters/claude_code/claude_turn.hpp"
#include "agents/install/config_file.hpp"
#include "agents/install/marketplaces.hpp"
#include "agents/install/mcp.hpp"
#include "agents/install/packages.hpp"
#include "agents/install/skills.hpp"

namespace sandfork {
namespace {

using namespace agents;

constexpr const char* kName = "claude-code";
constexpr const char* kVersion = "2.1.358";
constexpr const char* kUrlVariable = "ANTHROPIC_BASE_URL";
constexpr const char* kAnthropicUrl = "https://api.anthropic.com";

std::string program() { return bin_folder_of(kName) + "/claude"; }
/// The settings that `plugin install` wrote, when the user's own have taken their place.
std::string plugin_settings() { return folder_of(kName) + "/plugin-settings.json"; }
Env quiet() {
  return {{"DISABLE_AUTOUPDATER", "1"}, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"}};
}

void install_program(const InstallTarget& site, const std::string& version) {
  const std::string package = std::string("@anthropic-ai/claude-code-linux-") +
                              (site.machine() == "x86_64" ? "x64" : "arm64") +
                              (site.has_musl() ? "-musl" : "");
  const auto archive = fetch_from_npm(site, package, version);
  site.tell("Installing claude-code " + version);
  unpack(site, archive, "package/", bin_folder_of(kName));
  require_version(site, program(), version);
}

/// claude-code fills in the variables.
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

Plan make_plan(const ClaudeCodeOptions& options, const ConfigFile& settings,
               const Provider& provider, const TaskOptions& task) {
  Plan plan{.program = {{options.version,
                         [version = options.version](const InstallTarget& site) {
                           install_program(site, version);
                         }}},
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
  const Part plugins =
      plan_plugins(plan, native_plugins(options), options.project, rules, provider, task);
  const bool has_plugins = !options.plugins.empty();
  plan.extensions.push_back({plugins.key + settings.bytes, [=](InstallTarget& site) {
                               const std::string path = site.home() + "/.claude/settings.json";
                               if (has_plugins) {
                                 for (const std::string& written :
                                      {path, site.home() + "/.claude/plugins", plugin_settings()})
                                   site.claim(written);
                                 plugins.install(site);
                                 if (settings) site.sandbox().files().move(path, plugin_settings());
                               }
                               if (settings) site.put_file(path, settings.bytes);
                             }});
  if (!options.mcp_servers.empty()) {
    const std::string config = mcp_config(options.mcp_servers);
    plan.extensions.push_back({config, [=](InstallTarget& site) {
                                 site.put_file(site.home() + "/.claude.json", config);
                               }});
  }
  return plan;
}

ClaudeLaunch launch_for(const ClaudeCodeOptions& options, const ConfigFile& settings) {
  // The sandbox is the guard, so by default it runs as with `--dangerously-skip-permissions`. Root
  // may do that only with IS_SANDBOX.
  const std::string mode = settings.values["permissions"]["defaultMode"].text();
  const bool is_chosen =
      mode == "plan" || mode == "dontAsk" || mode == "default" || mode == "acceptEdits";
  ClaudeLaunch launch{.argv = {program()},
                      .env = quiet(),
                      .permission_mode = is_chosen ? mode : "bypassPermissions",
                      .settles_domain_check = !settings.values["skipWebFetchPreflight"].is_null(),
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

}  // namespace

Agent claude_code_agent(ClaudeCodeOptions options) {
  options.project = std::filesystem::current_path() / options.project;
  options.version = choose_version(options.version, kVersion);
  const auto settings = ConfigFile::read_claude_settings(options.project, options.settings_file);
  validate_skills(options.skills, options.project);
  for (const NativePlugin& plugin : native_plugins(options))
    validate_plugin(plugin, options.project);
  return make_agent(
      {.name = kName,
       .plan =
           [=](const Provider& provider, const TaskOptions& task) {
             return make_plan(options, settings, provider, task);
           },
       .api = ModelApi{"ANTHROPIC_API_KEY", kUrlVariable, kAnthropicUrl, options.api_key,
                       options.base_url},
       // In claude-code's own order.
       .logins = {{"ANTHROPIC_AUTH_TOKEN", kUrlVariable, kAnthropicUrl},
                  {"ANTHROPIC_API_KEY", kUrlVariable, kAnthropicUrl},
                  {"CLAUDE_CODE_OAUTH_TOKEN", kUrlVariable, kAnthropicUrl}},
       .mcp_servers = options.mcp_servers,
       .send = [launch = launch_for(options, settings)](
                   TurnContext& context,
                   const auto& skills) { return send_to_claude(context, launch, skills); },
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown});
}

}  // namespace sandfork
