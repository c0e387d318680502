#include "agents/core/front_matter.hpp"

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

using TextLines = std::vector<std::string>;

bool is_fence(const std::string& line) { return trimmed(line) == "---"; }

/// Removes the front matter and its fences from `lines`, and returns it.
TextLines take_front_matter(TextLines& lines) {
  if (!is_fence(lines[0])) return {};
  const auto end = std::find_if(lines.begin() + 1, lines.end(), is_fence);
  if (end == lines.end()) fail_input("its front matter has no closing line ---");
  TextLines head(lines.begin() + 1, end);
  lines.erase(lines.begin(), end + 1);
  return head;
}

std::string first_words(const TextLines& lines, const std::string& otherwise) {
  constexpr std::size_t kLongest = 200;
  for (const std::string& line : lines) {
    const std::size_t start = line.find_first_not_of("# \t");
    if (start != std::string::npos) return std::string(trimmed(line.substr(start, kLongest)));
  }
  return otherwise;
}

}  // namespace

std::optional<std::string> value_in_line(std::string_view line, std::string_view key) {
  if (!line.starts_with(key) || !line.substr(key.size()).starts_with(':')) return std::nullopt;
  std::string_view value = line.substr(key.size() + 1);
  value = trimmed(value.substr(0, value.find(" #")));
  if (value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0])
    value = value.substr(1, value.size() - 2);
  return std::string(value);
}

std::string skill_name_from(std::string_view text) {
  constexpr std::size_t kLongest = 64;
  std::string name;
  for (const char letter : lower_case(text.substr(0, kLongest))) {
    if (is_alphanumeric({&letter, 1})) {
      name += letter;
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name;
}

SkillText complete_skill(std::string text, const std::string& file_name) {
  if (text.find('\0') != std::string::npos || !is_utf8(text))
    fail_input("it is not UTF-8; save it as that");
  if (constexpr std::string_view kMark = "\xEF\xBB\xBF"; text.starts_with(kMark))
    text.erase(0, kMark.size());
  text = replace_all(text.erase(0, text.find_first_not_of(" \t\r\n")), "\r\n", "\n");
  if (text.empty()) fail_input("it is empty");
  const auto views = split(text, '\n');
  TextLines body(views.begin(), views.end());
  TextLines head = take_front_matter(body);
  const auto line_of = [&](std::string_view key) {
    return std::ranges::find_if(
        head, [&](const std::string& line) { return value_in_line(line, key).has_value(); });
  };
  const auto value_of = [&](std::string_view key) {
    return line_of(key) == head.end() ? "" : value_in_line(*line_of(key), key).value_or("");
  };

  SkillText skill{.name = skill_name_from(value_of("name")),
                  .is_hidden = value_of("user-invocable") == "false"};
  if (skill.name.empty()) skill.name = skill_name_from(file_name);
  if (skill.name.empty())
    fail_input("it needs a `name` of ASCII letters, digits and hyphens in its front matter");
  // YAML would take a name such as 2024 for a number.
  const bool is_plain = skill.name[0] > '9';
  const std::string name_line = "name: " + (is_plain ? skill.name : Json(skill.name).dump());
  *(line_of("name") == head.end() ? head.emplace(head.begin()) : line_of("name")) = name_line;
  if (line_of("description") == head.end())
    head.push_back("description: " + Json(first_words(body, skill.name)).dump());
  skill.text = "---\n" + join(head, "\n") + "\n---\n" + join(body, "\n");
  return skill;
}

}  // namespace sandfork::agents
