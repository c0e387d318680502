// Reads and completes the YAML front matter of a SKILL.md, as far as installing it requires.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandfork::agents {

/// Returns the value of a line `KEY: VALUE`, or nothing if the line has another key.
std::optional<std::string> value_in_line(std::string_view line, std::string_view key);

/// Makes a name of lower-case words joined by hyphens, which is the only form that bub accepts.
std::string skill_name_from(std::string_view text);

struct SkillText {
  std::string name{};
  /// The file's text with a `name` and a `description`, without which codex and bub ignore it.
  std::string text{};
  /// Whether it has `user-invocable: false`, which keeps it out of claude-code's list.
  bool is_hidden = false;
};

/// Fills in what the front matter lacks. `file_name` supplies a missing `name`.
SkillText complete_skill(std::string text, const std::string& file_name);

}  // namespace sandfork::agents
