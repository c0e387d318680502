// Attempts at a Harbor task, in the order in which Harbor goes about them.
#pragma once

#include "evals/core/eval.hpp"
#include "evals/formats/harbor/task_file.hpp"

namespace sandfork::evals {

// These three are as the methods of `Eval`. The last two are for the step of the last turn.

void attempt_task(const TaskFile& task, const Candidate& candidate, const Start& start,
                  Attempt& attempt, const std::stop_token& stop);
void grade_task(const TaskFile& task, const Start& start, Attempt& attempt,
                const GradeOptions& options);
GradingSandbox open_task_for_grading(const TaskFile& task, const Start& start,
                                     const Attempt& attempt, const std::stop_token& stop);

}  // namespace sandfork::evals
