// Works out which files git would ignore in the later of two trees, from ignore files and git's
// index. It runs no program and reads nothing outside the trees, so nothing an agent wrote is run.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "diff/delta.hpp"

namespace sandfork::diff {

/// The patterns of one file, as gitignore(5) describes them.
class IgnoreFile {
 public:
  IgnoreFile() = default;
  explicit IgnoreFile(std::string_view text);

  /// Returns whether the last matching pattern ignores the path, or nothing if none matches.
  /// `names` are the parts of the path from the ignore file's directory.
  std::optional<bool> ignores(std::span<const std::string> names, bool is_directory) const;

 private:
  /// A pattern for one part of a path.
  struct Glob {
    bool matches(const std::string& name) const;

    std::string text{};
    /// The length of the end of `text` that has no special character.
    std::size_t plain_length = 0;
    /// Whether the pattern is `**`, which stands for any number of parts.
    bool spans_parts = false;
  };

  struct Pattern {
    bool matches(std::span<const std::string> names) const;

    std::vector<Glob> globs{};
    bool is_anchored = false;
    bool is_negated = false;
    bool needs_directory = false;
  };

  void add(std::string_view line);

  std::vector<Pattern> patterns_;
};

class IgnoreRules {
 public:
  explicit IgnoreRules(const Trees& trees);

  /// Returns 0 unless the file at `path` is ignored. Otherwise it returns the length of the prefix
  /// that a rule names, with the `/` if that is a directory. A file that is tracked in either tree
  /// is not ignored. It is fastest if the paths of one directory come in a row.
  std::size_t ignored_length(const std::string& path);

 private:
  /// A directory on the way to the latest path.
  struct Level {
    /// The directory's path, which is empty or ends with `/`.
    std::string path{};
    std::size_t ignored_length = 0;
    /// The index of the level at the top of its repository.
    std::size_t top = 0;
    IgnoreFile gitignore{};
    /// The patterns of `info/exclude`, which only the top of a repository has.
    IgnoreFile exclude{};
  };

  void enter(std::string path);
  /// Returns whether a rule ignores the entry of the last level that `names_` lead to.
  bool is_ignored(bool is_directory) const;
  bool is_tracked(const std::string& path);

  const Trees* trees_;
  std::vector<Level> levels_;
  std::vector<std::string> names_;
  /// The paths in the indexes of each repository that has needed them.
  std::map<std::string, std::unordered_set<std::string>> tracked_;
};

/// Returns the object format of the repository at the top of the earlier tree, or git's default.
ObjectFormat object_format_of(const Trees& trees);

}  // namespace sandfork::diff
