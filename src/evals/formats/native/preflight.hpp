// Finds mistakes in an eval before any model is called, such as a missing program or a misspelt
// tool. Each would otherwise fail every attempt, or pass every attempt, whatever the agent did.
#pragma once

#include <string>

#include <sandfork/agent.hpp>

#include "evals/formats/native/eval_file.hpp"

namespace sandfork::evals {

/// Throws a `Mistake` if a check names a program or a file that is not there and that the agent
/// cannot supply, or if the set-up for grading works neither at the start nor with the solution.
void preflight_checks(const EvalFile& file, const Experiment& experiment, const StartPoint& start,
                      const TaskOptions& options);

/// Throws a `Mistake` if the experiment's agent is a command whose program is not there.
void preflight_agent(const Experiment& experiment, const StartPoint& start,
                     const TaskOptions& options);

/// Fails with `invalid_input` if a check names a tool that no call of this agent can match, such as
/// `shel`. A pattern is never refused. It is defined in tool_names.cpp.
void require_known_tool(const std::string& name, const Agent& agent);

}  // namespace sandfork::evals
