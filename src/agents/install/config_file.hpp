#pragma once

#include <filesystem>
#include <string>

#include "base/json/json.hpp"

namespace sandfork::agents {

/// An agent's own configuration, which comes from the project and is never rewritten.
struct ConfigFile {
  /// Both give an empty one for an empty path, and fail on a key that is ours to set.
  static ConfigFile read_claude_settings(const std::filesystem::path& project,
                                         const std::filesystem::path& path);
  static ConfigFile read_codex_config(const std::filesystem::path& project,
                                      const std::filesystem::path& path);

  explicit operator bool() const { return !path.empty(); }
  /// For the manifest.
  Json describe(const std::string& agent) const;

  std::string path{};
  std::string bytes{};
  Json values{};
};

}  // namespace sandfork::agents
