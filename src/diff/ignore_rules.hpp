// Which files git would ignore in the later of two trees. It only reads files, and it heeds no
// configuration from outside the trees, so nothing that an agent wrote is run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "diff/delta.hpp"
#include "diff/ignore_file.hpp"

namespace sandfork::diff {

class IgnoreRules {
 public:
  explicit IgnoreRules(const Trees& trees);

  /// For a path that is no directory: 0 unless it is ignored, and otherwise the length of its start
  /// that a rule names, with the `/` if that is a directory. A file that is tracked in either tree
  /// is not ignored. It is fastest if the paths of one directory come in a row.
  std::size_t ignored_length(const std::string& path);

 private:
  /// A directory on the way to the latest path.
  struct Level {
    /// Empty, or it ends with `/`.
    std::string path{};
    std::size_t ignored_length = 0;
    /// The index of the level at the top of its repository.
    std::size_t top = 0;
    IgnoreFile gitignore{};
    /// Only the top of a repository has this.
    IgnoreFile exclude{};
  };

  void enter(std::string path);
  /// Of the entry that `names_` lead to, in the last level.
  bool is_ignored(bool is_directory) const;
  bool is_tracked(const std::string& path);

  const Trees* trees_;
  std::vector<Level> levels_;
  std::vector<std::string> names_;
  /// The paths in the indexes of each repository that has needed them.
  std::map<std::string, std::unordered_set<std::string>> tracked_;
};

/// That of the repository at the top of the earlier tree, or git's default.
ObjectFormat object_format_of(const Trees& trees);

}  // namespace sandfork::diff
