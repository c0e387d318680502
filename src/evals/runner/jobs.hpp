// What a run has left to do: all of its attempts when it is new, and what `--resume` finds
// otherwise.
#pragma once

#include <vector>

#include "evals/runner/preparations.hpp"

namespace sandfork::evals {

struct Job {
  enum class Kind {
    attempt,     ///< The agent works, and is graded.
    all_checks,  ///< The agent's saved work is graded again.
    judge,       ///< Only the questions that the judge has left open are asked again.
  };

  const Plan::Pairing* pairing = nullptr;
  std::size_t number = 0;
  Kind kind = Kind::attempt;
  /// What the run has recorded under that number, if anything.
  const Attempt* earlier = nullptr;
};

/// In the order in which to start them. They point into the plan and the run. Fails, and names the
/// edit, if the run would mix the results of two versions of an experiment or an eval.
std::vector<Job> find_jobs(const Plan& plan, const Run& run, Preparations& preparations,
                           const EvalOptions& options);

/// The parts of the eval that have changed since the attempt was made or last graded.
std::vector<std::string> edited_parts(const Attempt& attempt, const Eval& eval, const Digests& now);

/// Forgets the judge's answers if the experiment has another judge now, and takes the new digests
/// of the parts that grade.
void adopt_grading(const Digests& now, Attempt& attempt);

}  // namespace sandfork::evals
