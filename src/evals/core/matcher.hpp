#pragma once

#include <functional>
#include <string>
#include <vector>

#include "environments/settings_file.hpp"

namespace sandfork::evals {

/// A text that must be held, or a table of `contains`, `excludes`, `equals` and `matches`.
class Matcher {
 public:
  /// One that is lacking matches all.
  explicit Matcher(const environments::Setting& setting);

  /// What is wrong with the text, such as "lacks 'x'". Empty if nothing is.
  std::string objection_to(const std::string& text) const;
  /// Such as "contains 'x'".
  std::string describe() const;

 private:
  struct Rule {
    std::string wanted;
    std::string objection;
    std::function<bool(const std::string&)> holds;
  };

  std::vector<Rule> rules_;
};

/// As a shell's, but `*` also matches `/`. A folder matches all that is in it.
bool matches_glob(const std::string& pattern, const std::string& path);

}  // namespace sandfork::evals
