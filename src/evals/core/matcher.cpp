#include "evals/core/matcher.hpp"

#include <fnmatch.h>
#include <re2/re2.h>

#include <memory>

#include "base/text/strings.hpp"

namespace sandfork::evals {

Matcher::Matcher(const environments::Setting& setting) {
  if (!setting) return;
  const auto add_part = [this](const std::string& part, bool is_wanted) {
    rules_.push_back({(is_wanted ? "contains " : "excludes ") + quote(part),
                      (is_wanted ? "lacks " : "contains ") + quote(part),
                      [=](const std::string& text) {
                        return (text.find(part) != std::string::npos) == is_wanted;
                      }});
  };
  if (setting.is_text()) {
    add_part(setting.text(), true);
    return;
  }
  setting.allow_only({"contains", "excludes", "equals", "matches"});
  for (const std::string& part : setting["contains"].text_or_texts()) add_part(part, true);
  for (const std::string& part : setting["excludes"].text_or_texts()) add_part(part, false);
  if (setting["equals"]) {
    const std::string whole(trimmed(setting["equals"].text()));
    rules_.push_back({"equals " + quote(whole), "is not " + quote(whole),
                      [=](const std::string& text) { return trimmed(text) == whole; }});
  }
  if (const auto pattern = setting["matches"]) {
    // RE2 takes linear time, whatever an agent has written.
    const auto regex = std::make_shared<const RE2>(pattern.text(), RE2::Quiet);
    if (!regex->ok())
      pattern.refuse("it is not a regular expression that RE2 takes: " + printable(regex->error()));
    rules_.push_back({"matches " + quote(pattern.text()), "does not match " + quote(pattern.text()),
                      [=](const std::string& text) { return RE2::PartialMatch(text, *regex); }});
  }
  if (rules_.empty()) setting.refuse("it needs one of contains, excludes, equals and matches");
}

std::string Matcher::problem_in(const std::string& text) const {
  for (const Rule& rule : rules_) {
    if (!rule.holds(text)) return rule.problem;
  }
  return "";
}

std::string Matcher::describe() const {
  std::string text;
  for (const Rule& rule : rules_) text += (text.empty() ? "" : " and ") + rule.wanted;
  return text;
}

bool matches_glob(const std::string& pattern, const std::string& path) {
  // `**/a.py` must also match the a.py at the top.
  std::string plain = replace_all(pattern, "/**/", "/");
  if (plain.starts_with("**/")) plain.erase(0, 3);
  return ::fnmatch(pattern.c_str(), path.c_str(), FNM_LEADING_DIR) == 0 ||
         ::fnmatch(plain.c_str(), path.c_str(), FNM_LEADING_DIR) == 0 || pattern == path;
}

}  // namespace sandfork::evals
