// Derives an attempt's verdict from its checks and from how the agent's work ended.
#pragma once

#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// Sets the attempt's checks, verdict, reason and score. The gates decide; with no gate, every
/// check must pass. A check that could not run errors the attempt, unless another check fails it.
void set_verdict(std::vector<CheckResult> results, Attempt& attempt);

/// Makes the attempt `failed`. If the agent's work ended early, the reason starts with the cause.
void set_failed(const std::string& reason, Attempt& attempt);

}  // namespace sandfork::evals
