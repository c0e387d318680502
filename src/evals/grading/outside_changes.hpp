// Explains a gate that fails only because the agent's changes outside the workspace stayed behind.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

#include "evals/core/start.hpp"

namespace sandfork::evals {

/// Makes the checks up to that index again, in a new sandbox that has these paths from the agent.
using Recheck = std::function<std::vector<CheckResult>(const std::vector<std::string>& paths,
                                                       std::size_t last)>;

/// `failed` are the indexes of the gates that ran a command and failed, in order. Sets the
/// `outside_changes` of those that pass on the agent's whole snapshot. No verdict changes.
void explain_failures(const std::vector<std::size_t>& failed,
                      const std::vector<std::string>& carried, const Start& start,
                      const Recheck& recheck, Attempt& attempt, const std::stop_token& stop);

}  // namespace sandfork::evals
