#pragma once

#include <memory>
#include <vector>

#include <sandfork/evals.hpp>

#include "evals/core/eval.hpp"

namespace sandfork::evals {

/// All that a run is to do, read and checked.
struct Plan {
  struct Pairing {
    std::shared_ptr<const Candidate> candidate;
    std::shared_ptr<const Eval> eval;

    Mask mask() const { return eval->mask_for(candidate->experiment); }
  };

  static Plan read(EvalOptions options, bool is_for_regrading);

  /// Null if the attempt's experiment no longer has its eval.
  const Pairing* find(const Attempt& attempt) const;
  std::size_t attempts() const;
  /// For run.json, so that a later process can make the same plan.
  std::vector<Json::Member> describe(const EvalOptions& options) const;

  std::vector<Pairing> pairings{};
};

/// One that the program defines, or that has a file or needs none.
Experiment find_experiment(const std::string& name, const EvalOptions& options);

/// Sets what `Plan::describe` kept.
void recall_options(const Json& run, EvalOptions& options);

}  // namespace sandfork::evals
