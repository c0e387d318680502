// Declares the extensions that coding agents share: skills, plugins, MCP servers and config files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "agents/core/definition.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

enum class SkillLayout {
  claude,  ///< `.claude/skills`.
  agents,  ///< `.agents/skills`, and a line in AGENTS.md.
};

/// Validates a skill. A local one is read, and of a repository only the form is checked.
void validate_skill(const Skill& skill, const std::filesystem::path& project);
/// Validates the given skills and those in the project's `sandbox/skills/`.
void validate_skills(const std::vector<Skill>& skills, const std::filesystem::path& project);

/// Plans the given skills for the workspace, and the project's for the home folder.
void plan_skills(InstallPlan& plan, const std::vector<Skill>& skills,
                 const std::filesystem::path& project, SkillLayout layout, const Provider& provider,
                 const TaskOptions& options);

/// Fails if the agent does not list one of `wanted`. `why` is the agent's own explanation, if any.
void require_skills(const std::vector<std::string>& wanted, const std::vector<std::string>& listed,
                    const std::string& why = "");

/// The line that is appended to AGENTS.md for an agent that does not look for skills by itself.
inline constexpr const char* kSkillInstruction =
    "Before you start a task, look through the skills in .agents/skills and ~/.agents/skills, and "
    "read the SKILL.md of each that fits it.";

/// A plugin of claude-code or codex. codex's type has every field that either needs.
using NativePlugin = CodexPlugin;

struct MarketplaceRules {
  std::string agent{};
  std::string program{};
  Env env{};
  /// The candidate paths of a marketplace's catalog and of a plugin's manifest, in order.
  std::vector<std::string> catalogs{};
  std::vector<std::string> manifests{};
  /// The subcommand of `plugin` that installs one.
  std::string install_verb{};
};

void validate_plugin(const NativePlugin& plugin, const std::filesystem::path& project);

/// Adds the plugins to the manifest, and returns the part that installs them.
InstallPart plan_plugins(InstallPlan& plan, const std::vector<NativePlugin>& plugins,
                         const std::filesystem::path& project, const MarketplaceRules& rules,
                         const Provider& provider, const TaskOptions& options);

inline std::string id_of(const NativePlugin& plugin) {
  return plugin.name + "@" + plugin.marketplace.name;
}

void validate_servers(const std::vector<McpServer>& servers);

/// Describes the servers for the manifest, without `env`, `headers` or a URL's query.
Json describe_servers(const std::vector<McpServer>& servers);

/// Names the variables that carry an MCP server's URL and secrets, which keeps them off the disk.
class McpVariables {
 public:
  McpVariables(const McpServer& server, std::size_t index);

  std::string url() const { return prefix_ + "URL"; }
  /// Maps each name in the server's `env` or `headers` to the variable that holds its value.
  Env names() const;

  /// Returns the variables whose real values the agent receives.
  Env plain_values() const;
  /// Returns the route to the server, with the keys that the agent receives as placeholders.
  Route route() const;
  /// Returns the prefix that a header puts before its variable, such as `Bearer `.
  std::string scheme_of(const std::string& name) const;

 private:
  const Env& given() const { return server_->url.empty() ? server_->env : server_->headers; }
  bool is_key(const std::string& name) const;

  const McpServer* server_;
  std::string prefix_;
};

/// An agent's own configuration, which comes from the project and is never rewritten.
struct ConfigFile {
  /// Each reader returns an empty file for an empty path, and fails on a key that sandfork sets.
  static ConfigFile read_claude_settings(const std::filesystem::path& project,
                                         const std::filesystem::path& path);
  static ConfigFile read_codex_config(const std::filesystem::path& project,
                                      const std::filesystem::path& path);

  explicit operator bool() const { return !path.empty(); }
  /// Describes the file for the manifest.
  Json describe(const std::string& agent) const;

  std::string path{};
  std::string bytes{};
  Json values{};
};

}  // namespace sandfork::agents
