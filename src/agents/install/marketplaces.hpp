// The plugins of claude-code and codex. Their marketplaces are fetched on the host, and the agent's
// own commands then install from a copy.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

/// What the two agents' plugins have, which is all that codex's have.
using NativePlugin = CodexPlugin;

struct MarketplaceRules {
  std::string agent{};
  std::string program{};
  Env env{};
  /// From the top of a marketplace, and of a plugin. The first that exists counts.
  std::vector<std::string> catalogs{};
  std::vector<std::string> manifests{};
  /// What follows `plugin` to install one.
  std::string install_verb{};
};

void validate_plugin(const NativePlugin& plugin, const std::filesystem::path& project);

/// Adds them to the manifest, and returns what installs them.
Part plan_plugins(Plan& plan, const std::vector<NativePlugin>& plugins,
                  const std::filesystem::path& project, const MarketplaceRules& rules,
                  const Provider& provider, const TaskOptions& options);

inline std::string id_of(const NativePlugin& plugin) {
  return plugin.name + "@" + plugin.marketplace.name;
}

}  // namespace sandfork::agents
