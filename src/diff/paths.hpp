#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace sandfork::diff {

/// An absolute path without `.`, `..` or a slash at its end. So that of the root is empty.
std::string normal_path(const std::filesystem::path& absolute);

/// Returns the target of the symlink at a path, or nothing if there is no symlink.
using LinkReader = std::function<std::optional<std::string>(const std::string& path)>;
/// An absolute path with the symlinks among its parents followed, as `normal_path` gives it.
std::string resolve_parents(const std::string& absolute, const LinkReader& read_link);

/// Some paths with all that is in them. All paths are as `normal_path` gives them.
class PathSet {
 public:
  void insert(std::string path) { paths_.insert(std::move(path)); }

  /// Whether `path` is one of them, or is in one.
  bool covers(std::string_view path) const;
  /// Whether one of them is in the directory `path`.
  bool leads_to_one(const std::string& path) const;

 private:
  std::set<std::string, std::less<>> paths_;
};

}  // namespace sandfork::diff
