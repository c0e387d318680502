// Normalises and resolves the paths that select which parts of two trees are compared.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace sandfork::diff {

/// Returns an absolute path without `.`, `..` or a final slash, so the root becomes an empty text.
std::string normal_path(const std::filesystem::path& absolute);

/// Returns the target of the symlink at a path, or nothing if there is no symlink.
using LinkReader = std::function<std::optional<std::string>(const std::string& path)>;
/// Follows the symlinks among a path's parents, and returns the result as `normal_path` would.
std::string resolve_parents(const std::string& absolute, const LinkReader& read_link);

/// A set of paths, each with all that is below it. All paths must be as `normal_path` gives them.
class PathSet {
 public:
  void insert(std::string path) { paths_.insert(std::move(path)); }

  /// Returns whether `path` is in the set, or is below a path that is.
  bool covers(std::string_view path) const;
  /// Returns whether a path of the set is below the directory `path`.
  bool leads_to_one(const std::string& path) const;

 private:
  std::set<std::string, std::less<>> paths_;
};

}  // namespace sandfork::diff
