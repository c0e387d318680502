// Matches texts and paths against the patterns that an eval's checks give.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "environments/settings_file.hpp"

namespace sandfork::evals {

/// A condition on a text: a substring, or a table of `contains`, `excludes`, `equals` and
/// `matches`.
class Matcher {
 public:
  /// If the setting is absent, every text matches.
  explicit Matcher(const environments::Setting& setting);

  /// Returns what is wrong with the text, such as "lacks 'x'", or "" if it matches.
  std::string problem_in(const std::string& text) const;
  /// Describes the condition, such as "contains 'x'".
  std::string describe() const;

 private:
  struct Rule {
    std::string wanted;
    std::string problem;
    std::function<bool(const std::string&)> holds;
  };

  std::vector<Rule> rules_;
};

/// Matches as a shell does, except that `*` also matches `/`. A folder matches all that is in it.
bool matches_glob(const std::string& pattern, const std::string& path);

}  // namespace sandfork::evals
