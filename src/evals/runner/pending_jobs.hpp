// Works out what a run has left to do: every attempt of a new run, or what `--resume` finds.
#pragma once

#include <vector>

#include "evals/runner/preparations.hpp"

namespace sandfork::evals {

struct RunJob {
  enum class Kind {
    attempt,     ///< The agent works, and is graded.
    all_checks,  ///< The agent's saved work is graded again.
    judge,       ///< Only the questions that the judge has left open are asked again.
  };

  const RunPlan::Pairing* pairing = nullptr;
  std::size_t number = 0;
  Kind kind = Kind::attempt;
  /// What the run has recorded under that number, if anything.
  const Attempt* earlier = nullptr;
};

/// Returns the jobs in starting order. They point into the plan and the run. Fails, and names the
/// edit, if the run would mix the results of two versions of an experiment or an eval.
std::vector<RunJob> find_jobs(const RunPlan& plan, const Run& run, Preparations& preparations,
                              const EvalOptions& options);

/// Returns the parts of the eval that have changed since the attempt was made or last graded.
std::vector<std::string> edited_parts(const Attempt& attempt, const Eval& eval, const Digests& now);

/// Gives the attempt the current digests of the parts that grade. If the experiment's judge has
/// changed, the old judge's answers are dropped.
void adopt_grading(const Digests& now, Attempt& attempt);

}  // namespace sandfork::evals
