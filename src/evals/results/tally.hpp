// Sorts a run's attempts by experiment and eval, and decides which of them count in a rate.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <sandfork/evals.hpp>

#include "evals/results/intervals.hpp"

namespace sandfork::evals {

/// The verdict to show. It is `ungraded` for a run of one prompt, whatever its record says.
Verdict outcome_of(const Attempt& attempt);
bool has_changed_verdict(const Attempt& attempt);
/// How many planned attempts were never made.
std::size_t missing_from(const Run& run);

/// The attempts of one experiment at one eval.
struct EvalTally {
  /// These two are in the order of the attempts' numbers.
  std::vector<const Attempt*> attempts{};
  std::vector<const Attempt*> graded{};
  std::size_t missing = 0;
  /// The attempts that `early_exit` skipped since one had passed.
  std::size_t spared = 0;
  /// The eval was skipped on purpose or has no check, so no rate could include it.
  bool is_excluded = false;
  /// What the pass rate counts.
  Count seen{};
  /// What it would count if the attempts that were left out had all failed, or had all passed.
  Count worst{};
  Count best{};

  std::span<const Attempt* const> counted() const { return std::span(graded).first(seen.total); }
  std::size_t left_out() const { return attempts.size() - graded.size() + missing; }
};

struct ExperimentTally {
  std::map<std::string, EvalTally> evals{};
  bool early_exit = false;
  bool scripted = false;
};

/// It points into the run.
struct Tally {
  explicit Tally(const Run& run);

  std::map<std::string, ExperimentTally> experiments;
  /// Attempts that were never made, and of which the record does not say what they were.
  std::size_t unplaced = 0;
};

}  // namespace sandfork::evals
