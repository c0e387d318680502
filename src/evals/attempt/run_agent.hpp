#pragma once

#include <functional>
#include <string>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// Sets the verdict of an attempt whose agent is done. It gets the agent's sandbox, if it has one.
using GradePrompt = std::function<void(Attempt& attempt, const Sandbox* sandbox)>;

/// As `run_agent`, but `grade` has the last word if it is given.
Attempt run_prompt(const Experiment& experiment, const std::string& prompt,
                   const RunAgentOptions& options, const GradePrompt& grade);

}  // namespace sandfork::evals
