// Finds the mistakes in an eval that show only in its prepared sandbox, before any model is called.
// Each would otherwise fail every attempt, or pass every attempt, whatever the agent did.
#pragma once

#include "evals/formats/native/eval_file.hpp"

namespace sandfork::evals {

/// Throws a `Mistake` if a check names a program or a file that is not there and that the agent
/// cannot supply, or if the set-up for grading works neither at the start nor with the solution.
void inspect_checks(const EvalFile& file, const Experiment& experiment, const Start& start,
                    const TaskOptions& options);

/// Throws a `Mistake` if the experiment's agent is a command whose program is not there.
void inspect_agent(const Experiment& experiment, const Start& start, const TaskOptions& options);

}  // namespace sandfork::evals
