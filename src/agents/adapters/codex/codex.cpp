// Defines the agent codex: its options, its installation and its logins.
#include "agents/adapters/codex/codex.hpp"

#include <ctime>

#include "agents/adapters/agent_table.hpp"
#include "agents/install/extensions.hpp"
#include "agents/install/packages.hpp"
#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

using namespace agents;

constexpr const char* kName = "codex";
constexpr const char* kVersion = "0.177.3";
constexpr const char* kOpenAiUrl = "https://api.openai.com/v1";

std::string program() { return bin_folder_of(kName) + "/codex"; }

void install_program(const std::string& version, const InstallTarget& target) {
  const auto archive =
      fetch_from_npm(target, "@openai/codex",
                     version + (target.machine() == "x86_64" ? "-linux-x64" : "-linux-arm64"));
  target.tell("Installing codex " + version);
  unpack(target, archive, "package/vendor/" + target.machine() + "-unknown-linux-musl/",
         program_folder_of(kName));
  require_version(target, program(), version);
}

/// Returns the MCP servers as TOML. `env`, `headers` and the broker's URL are added when a thread
/// starts. `required` makes codex wait for a server, and fail without it.
std::string mcp_tables(const std::vector<McpServer>& servers) {
  std::string text;
  for (const McpServer& server : servers) {
    text += "\n[mcp_servers." + server.name + "]\nrequired = true\nstartup_timeout_sec = 60\n";
    text += server.url.empty() ? "command = " + Json(server.command).dump() +
                                     "\nargs = " + Json(server.args).dump() + "\n"
                               : "url = " + Json(without_query(server.url)).dump() + "\n";
  }
  return text;
}

InstallPlan make_plan(const CodexOptions& options, const ConfigFile& config,
                      const Provider& provider, const TaskOptions& task) {
  InstallPlan plan{
      .program = {{options.version, std::bind_front(install_program, options.version)}},
      .manifest = {{"version", options.version},
                   {"mcp_servers", describe_servers(options.mcp_servers)},
                   {"native_config_file", config.describe(kName)}}};
  plan_skills(plan, options.skills, options.project, SkillLayout::agents, provider, task);
  const MarketplaceRules rules{
      kName,
      program(),
      {},
      {".agents/plugins/marketplace.json", ".claude-plugin/marketplace.json"},
      {".codex-plugin/plugin.json", ".claude-plugin/plugin.json"},
      "add"};
  const InstallPart plugins =
      plan_plugins(plan, options.plugins, options.project, rules, provider, task);
  const bool has_plugins = !options.plugins.empty();
  const std::string servers = mcp_tables(options.mcp_servers);
  plan.extensions.push_back(
      {Json::array({plugins.key, config.bytes, servers}).dump(), [=](InstallTarget& target) {
         const std::string path = target.home() + "/.codex/config.toml";
         std::string text = config.bytes + servers;
         // Plugins are installed against an empty config, so that codex rewrites none of the
         // user's.
         if (has_plugins) {
           target.claim(target.home() + "/.codex/plugins");
           target.put_file(path, "");
           plugins.install(target);
           text += "\n" + target.sandbox().files().read(path);
         }
         if (config || !text.empty()) target.put_file(path, text);
       }});
  return plan;
}

/// Returns what `codex login` has saved, or null.
Json saved_login() {
  constexpr std::size_t kLongest = std::size_t{1} << 20U;
  const std::string folder = environment_variable("CODEX_HOME").value_or("");
  const std::string path =
      (folder.empty() ? environment_variable("HOME").value_or("") + "/.codex" : folder) +
      "/auth.json";
  std::error_code unreadable;
  if (!std::filesystem::exists(path, unreadable)) return {};
  const Json login = Json::parse(read_regular(path, kLongest));
  if (!login.is_object())
    fail_input(quote(path) + " is not a JSON object; run `codex login` again");
  return login;
}

/// The refresh token is never read. It works only once, so using it would sign the user's own codex
/// out.
std::string saved_access_token() {
  const Json login = saved_login();
  return login["auth_mode"] == "apikey" ? "" : login["tokens"]["access_token"].text();
}

Env chatgpt_variables(const std::string& token) {
  const Json claims = Json::parse(jwt_claims(token));
  const std::string account = claims["https://api.openai.com/auth"]["chatgpt_account_id"].text();
  if (account.empty()) fail_input("codex's ChatGPT login names no account; run `codex login`");
  if (claims["exp"].is_number() &&
      claims["exp"].number() <= static_cast<double>(std::time(nullptr)))
    fail_input(
        "codex's ChatGPT login has expired. sandfork does not renew it, since that would sign "
        "your own codex out; run `codex login`, or export CODEX_API_KEY");
  return {{kCodexKey, token},
          {std::string(kChatGptAccount) + ":" + kChatGptAccountHeader, account}};
}

Env key_variables(const std::string& key) { return {{kCodexKey, key}}; }

/// Returns the logins in codex's own order, then `OPENAI_API_KEY`. Each becomes `kCodexKey`.
std::vector<Login> codex_logins() {
  return {{kCodexKey, kCodexUrl, kOpenAiUrl},
          {"CODEX_CHATGPT_TOKEN", "CODEX_CHATGPT_BASE_URL", "https://chatgpt.com/backend-api/codex",
           saved_access_token, chatgpt_variables},
          {"CODEX_SAVED_API_KEY", "", kOpenAiUrl,
           [] { return saved_login()["OPENAI_API_KEY"].text(); }, key_variables},
          {"OPENAI_API_KEY", "OPENAI_BASE_URL", kOpenAiUrl, {}, key_variables}};
}

AgentFactory read_codex(const environments::Setting& table, const std::filesystem::path& project) {
  const CodexOptions options{.base_url = table["base_url"].expanded_or_empty(),
                             .mcp_servers = read_servers(table["mcp_servers"]),
                             .plugins = read_plugins(table["plugins"], project, true),
                             .config_file = table["config_file"].text_or_empty()};
  table["config_file"].checking(
      [&] { ConfigFile::read_codex_config(project, options.config_file); });
  return read_coding_agent(options, codex_agent, table, project);
}

}  // namespace

Agent codex_agent(CodexOptions options) {
  options.project = std::filesystem::current_path() / options.project;
  options.version = choose_version(options.version, kVersion);
  const auto config = ConfigFile::read_codex_config(options.project, options.config_file);
  validate_skills(options.skills, options.project);
  for (const NativePlugin& plugin : options.plugins) validate_plugin(plugin, options.project);
  const CodexLaunch launch{program(), config.values, options.mcp_servers, options.version,
                           options.background_grace};
  return make_agent(
      {.name = kName,
       .plan = std::bind_front(make_plan, options, config),
       .api = ModelApi{kCodexKey, kCodexUrl, kOpenAiUrl, options.api_key, options.base_url},
       .logins = codex_logins(),
       .mcp_servers = options.mcp_servers,
       // codex sends some 700 spans for the smallest turn, so only the main ones are kept.
       .spans = {"session_init", "session_task.turn", "run_sampling_request", "exec_command",
                 "apply_patch", "mcp.tools.call"},
       .send = std::bind_front(send_to_codex, launch),
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown,
       .reports_cost = ReportsCost::never});
}

AgentKind agents::codex_kind() {
  return {.name = kName,
          .read = read_codex,
          .keys = {"version", "api_key", "base_url", "mcp_servers", "skills", "plugins",
                   "config_file", "post_setup", "pre_teardown", "background_grace"},
          .tools = {"apply_patch", "closeAgent", "exec_command", "followupTask", "interruptAgent",
                    "listAgents", "resumeAgent", "sendInput", "sendMessage", "spawn_agent",
                    "spawnAgent", "view_image", "wait", "web_search"}};
}

}  // namespace sandfork
