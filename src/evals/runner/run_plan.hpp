// Reads and validates all that a run is to do: which experiments attempt which evals.
#pragma once

#include <memory>
#include <vector>

#include <sandfork/evals.hpp>

#include "evals/core/eval.hpp"

namespace sandfork::evals {

struct RunPlan {
  struct Pairing {
    std::shared_ptr<const Candidate> candidate;
    std::shared_ptr<const Eval> eval;

    RecordMask mask() const { return eval->mask_for(candidate->experiment); }
  };

  static RunPlan read(EvalOptions options, bool is_for_regrading);

  /// Returns null if the attempt's experiment no longer has its eval.
  const Pairing* find(const Attempt& attempt) const;
  std::size_t attempts() const;
  /// Returns the members of run.json from which a later process can make the same plan.
  std::vector<Json::Member> describe(const EvalOptions& options) const;

  std::vector<Pairing> pairings{};
};

/// Returns the experiment that the program defines, that a file describes, or that is built in.
Experiment find_experiment(const std::string& name, const EvalOptions& options);

/// Restores the options that `RunPlan::describe` wrote to run.json.
void recall_options(const Json& run, EvalOptions& options);

}  // namespace sandfork::evals
