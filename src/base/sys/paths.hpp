// Comparing paths as text, without reading the filesystem.
#pragma once

#include <filesystem>

namespace sandfork {

/// Whether `path` is `folder` or lies below it. Symlinks are not followed.
inline bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const auto relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace sandfork
