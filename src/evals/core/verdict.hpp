// How an attempt's checks and its ending make its verdict.
#pragma once

#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// Sets the attempt's checks, verdict, reason and score. The gates decide; where there is none,
/// every check must pass. A check that could not be made errors an attempt that has not failed
/// another.
void set_verdict(std::vector<CheckResult> results, Attempt& attempt);

/// Makes the attempt `failed`. Its reason first says what ended the agent's work early, if
/// anything.
void set_failed(const std::string& reason, Attempt& attempt);

}  // namespace sandfork::evals
