// The registry of built-in agents, and the reading of an experiment's [agent] table. To add an
// agent, write its `AgentKind` in a folder here, declare it below and list it in `agent_kinds`.
#pragma once

#include <filesystem>

#include "agents/install/extensions.hpp"
#include "environments/settings_file.hpp"

namespace sandfork::agents {

/// The command that the agent `oracle` runs, once the runner has copied the eval's solution in.
inline constexpr const char* kRunSolution =
    R"sh("$(command -v bash || echo sh)" -c /solution/solve.sh 2>&1 </dev/null || exit 1)sh";

/// Makes an agent from options that have been read. Its errors name no place in the file.
using AgentFactory = std::function<Agent()>;

/// One value of `kind` in an [agent] table.
struct AgentKind {
  std::string name{};
  std::function<AgentFactory(const environments::Setting&, const std::filesystem::path&)> read{};
  /// The keys that the table may have besides `kind`, and whether any of them is required.
  std::vector<std::string> keys{};
  bool needs_options = false;
  /// The names of its built-in tools in events, against which evals look for misspellings.
  std::vector<std::string> tools{};
  /// Whether its plugins can add tools under any name.
  bool has_plugin_tools = false;
};

AgentKind claude_code_kind();
AgentKind codex_kind();
AgentKind bub_kind();
AgentKind command_kind();
AgentKind ui_message_stream_kind();
std::vector<AgentKind> agent_kinds();

Agent read_agent(const environments::Setting& table, const std::filesystem::path& project);
/// Makes the built-in agent of that name with its default options.
Agent agent_of_kind(const std::string& name, const std::filesystem::path& project);
/// Accepts `experiments/NAME.toml` as well as `NAME`, because that is what a shell completes to.
std::string experiment_name(const std::string& name_or_file);

std::vector<Hook> read_hooks(const environments::Setting& list);
std::vector<McpServer> read_servers(const environments::Setting& list);
std::vector<Skill> read_skills(const environments::Setting& list,
                               const std::filesystem::path& project);
std::vector<NativePlugin> read_plugins(const environments::Setting& list,
                                       const std::filesystem::path& project, bool may_be_sparse);

/// Adds to `options` the keys that all coding agents share.
template <class Options>
AgentFactory read_coding_agent(Options options, Agent (*make)(Options),
                               const environments::Setting& table,
                               const std::filesystem::path& project) {
  options.project = project;
  options.version = table["version"].text_or_empty();
  options.api_key = table["api_key"].expanded_or_empty();
  options.skills = read_skills(table["skills"], project);
  options.post_setup = read_hooks(table["post_setup"]);
  options.pre_teardown = read_hooks(table["pre_teardown"]);
  if (const auto grace = table["background_grace"]) options.background_grace = grace.duration();
  return [=] { return make(options); };
}

}  // namespace sandfork::agents
