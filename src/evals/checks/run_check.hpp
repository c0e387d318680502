#pragma once

#include "evals/checks/check.hpp"

namespace sandfork::evals {

/// The check that runs a command in the grading sandbox. `subject` is the value of `run`.
Check read_run_check(const environments::Setting& table, const environments::Setting& subject);

}  // namespace sandfork::evals
