// Installing codex and its extensions.
#include "agents/adapters/codex/codex_login.hpp"
#include "agents/adapters/codex/codex_turn.hpp"
#include "agents/install/config_file.hpp"
#include "agents/install/marketplaces.hpp"
#include "agents/install/mcp.hpp"
#include "agents/install/packages.hpp"
#include "agents/install/skills.hpp"
#include "api/values/destination.hpp"

namespace sandfork {
namespace {

using namespace agents;

constexpr const char* kName = "codex";
constexpr const char* kVersion = "0.177.3";

std::string program() { return bin_folder_of(kName) + "/codex"; }

void install_program(const InstallTarget& site, const std::string& version) {
  const auto archive =
      fetch_from_npm(site, "@openai/codex",
                     version + (site.machine() == "x86_64" ? "-linux-x64" : "-linux-arm64"));
  site.tell("Installing codex " + version);
  unpack(site, archive, "package/vendor/" + site.machine() + "-unknown-linux-musl/",
         program_folder_of(kName));
  require_version(site, program(), version);
}

/// `env`, `headers` and the broker's URL are laid over these when a thread starts. `required` makes
/// it wait for the server, and fail without it.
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

Plan make_plan(const CodexOptions& options, const ConfigFile& config, const Provider& provider,
               const TaskOptions& task) {
  Plan plan{.program = {{options.version,
                         [version = options.version](const InstallTarget& site) {
                           install_program(site, version);
                         }}},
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
  const Part plugins = plan_plugins(plan, options.plugins, options.project, rules, provider, task);
  const bool has_plugins = !options.plugins.empty();
  const std::string servers = mcp_tables(options.mcp_servers);
  plan.extensions.push_back(
      {Json::array({plugins.key, config.bytes, servers}).dump(), [=](InstallTarget& site) {
         const std::string path = site.home() + "/.codex/config.toml";
         std::string text = config.bytes + servers;
         // On an empty file, so that codex rewrites nothing of the user's.
         if (has_plugins) {
           site.claim(site.home() + "/.codex/plugins");
           site.put_file(path, "");
           plugins.install(site);
           text += "\n" + site.sandbox().files().read(path);
         }
         if (config || !text.empty()) site.put_file(path, text);
       }});
  return plan;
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
       .plan = [=](const Provider& provider,
                   const TaskOptions& task) { return make_plan(options, config, provider, task); },
       .api = ModelApi{kCodexKey, kCodexUrl, kOpenAiUrl, options.api_key, options.base_url},
       .logins = codex_logins(),
       .mcp_servers = options.mcp_servers,
       // It sends some 700 for the smallest turn.
       .spans = {"session_init", "session_task.turn", "run_sampling_request", "exec_command",
                 "apply_patch", "mcp.tools.call"},
       .send = [launch](TurnContext& context,
                        const auto& skills) { return send_to_codex(context, launch, skills); },
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown});
}

}  // namespace sandfork
