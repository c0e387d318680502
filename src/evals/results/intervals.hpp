// Confidence intervals for pass rates and their differences. Each eval weighs the same, however
// many attempts it has. docs/reference/statistics.md gives the methods and their measured coverage.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

inline double real(std::size_t count) { return static_cast<double>(count); }

/// The attempts of one experiment at one eval.
struct PassCount {
  std::size_t passed = 0;
  std::size_t total = 0;

  double rate() const { return real(passed) / real(total); }
};

struct Estimate {
  double value = 0;
  /// The interval for these evals alone, where only the attempts are random.
  Interval interval{};
  /// The interval for all tasks that the evals sample. It contains `interval`, and needs two evals.
  std::optional<Interval> clustered{};
};

/// `values` must not be empty.
double mean_of(const std::vector<double>& values);
/// There must be at least one eval, and each must have an attempt.
Estimate estimate_rate(std::span<const PassCount> evals);
/// Has the same requirements. Both lists must have the same evals in the same order.
Estimate estimate_difference(std::span<const PassCount> experiment,
                             std::span<const PassCount> baseline);

}  // namespace sandfork::evals
