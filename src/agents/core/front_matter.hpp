// The head of a SKILL.md. Only two of its keys matter here, and the agents read the rest.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandfork::agents {

/// Of a line `KEY: VALUE`.
std::optional<std::string> value_in_line(std::string_view line, std::string_view key);

/// Lower-case words joined by hyphens, which is all that bub takes.
std::string skill_name_from(std::string_view text);

struct SkillText {
  std::string name{};
  /// With the `name` and `description` that codex and bub would drop it without.
  std::string text{};
  /// claude-code leaves such a skill out of its list.
  bool is_hidden = false;
};

/// `file_name` stands in for a missing `name`.
SkillText complete_skill(std::string text, const std::string& file_name);

}  // namespace sandfork::agents
