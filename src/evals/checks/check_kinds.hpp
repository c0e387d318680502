#pragma once

#include <string>
#include <vector>

#include "evals/checks/check.hpp"

namespace sandfork::evals {

struct CheckKind {
  /// The key that makes a table this kind of check, and those that go with it.
  std::string key;
  std::vector<std::string> options;
  /// `subject` is the value of `key`.
  Check (*read)(const environments::Setting& table, const environments::Setting& subject);
};

const std::vector<CheckKind>& check_kinds();

}  // namespace sandfork::evals
