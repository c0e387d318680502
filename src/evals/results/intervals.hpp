// Confidence intervals for pass rates and their differences. docs/guides/results.md gives the
// methods and their measured coverage. Each eval weighs the same, however many attempts it has.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

/// The attempts of one experiment at one eval.
struct Count {
  std::size_t passed = 0;
  std::size_t total = 0;

  double rate() const { return static_cast<double>(passed) / static_cast<double>(total); }
};

struct Estimate {
  double value = 0;
  /// For these evals alone, where only the attempts are random.
  Interval interval{};
  /// For the tasks that the evals are a sample of. It contains `interval`, and takes two evals.
  std::optional<Interval> clustered{};
};

/// There must be at least one eval, and each must have an attempt.
Estimate estimate_rate(std::span<const Count> evals);
/// The same holds here, and both lists have the same evals in the same order.
Estimate estimate_difference(std::span<const Count> experiment, std::span<const Count> baseline);

}  // namespace sandfork::evals
