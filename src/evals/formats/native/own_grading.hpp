// Making the checks of an eval.toml on what an agent left.
#pragma once

#include "evals/core/eval.hpp"
#include "evals/formats/native/eval_file.hpp"

namespace sandfork::evals {

/// The paths that the checks get from the agent's snapshot.
std::vector<std::string> paths_to_grade(const EvalFile& file, const Start& start,
                                        const Attempt& attempt, const std::stop_token& stop);

/// As `Eval::grade`. A judge is asked only what the attempt's earlier checks do not answer.
void grade_by_file(const EvalFile& file, const Candidate& candidate, const Start& start,
                   Attempt& attempt, const GradeOptions& options);

}  // namespace sandfork::evals
