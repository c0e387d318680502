// Sorts a run's attempts by experiment and eval, and decides which of them count in a rate.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <sandfork/evals.hpp>

#include "evals/results/intervals.hpp"

namespace sandfork::evals {

/// Returns the verdict to show, which is `ungraded` for a run of one prompt despite its record.
Verdict outcome_of(const Attempt& attempt);
bool has_changed_verdict(const Attempt& attempt);
/// How many planned attempts were never made.
std::size_t missing_from(const Run& run);

/// The attempts of one experiment at one eval.
struct EvalCounts {
  /// Both lists are in the order of the attempts' numbers.
  std::vector<const Attempt*> attempts{};
  std::vector<const Attempt*> graded{};
  std::size_t missing = 0;
  /// The attempts that `early_exit` skipped since one had passed.
  std::size_t spared = 0;
  /// The eval was skipped on purpose or has no check, so no rate could include it.
  bool is_excluded = false;
  /// The attempts that the pass rate counts.
  PassCount seen{};
  /// The counts if the attempts that were left out had all failed, or had all passed.
  PassCount worst{};
  PassCount best{};

  std::span<const Attempt* const> counted() const { return std::span(graded).first(seen.total); }
  std::size_t left_out() const { return attempts.size() - graded.size() + missing; }
};

struct ExperimentCounts {
  std::map<std::string, EvalCounts> evals{};
  bool early_exit = false;
  bool scripted = false;
};

/// The counts of a whole run. They point into the run, which must outlive them.
struct RunCounts {
  explicit RunCounts(const Run& run);

  std::map<std::string, ExperimentCounts> experiments;
  /// The number of attempts that were never made, and whose experiment and eval are not recorded.
  std::size_t unattributed = 0;
};

}  // namespace sandfork::evals
