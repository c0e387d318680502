// The patterns of one file, as gitignore(5) describes them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork::diff {

class IgnoreFile {
 public:
  IgnoreFile() = default;
  explicit IgnoreFile(std::string_view text);

  /// What the last pattern that matches says, if any does. `names` are the parts of a path from the
  /// file's directory.
  std::optional<bool> ignores(std::span<const std::string> names, bool is_directory) const;

 private:
  /// A pattern for one part of a path.
  struct Glob {
    bool matches(const std::string& name) const;

    std::string text{};
    /// The length of the end of `text` that has no special character.
    std::size_t plain_length = 0;
    /// It is `**`, which stands for any number of parts.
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

}  // namespace sandfork::diff
