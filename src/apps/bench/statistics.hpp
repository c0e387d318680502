// Computes medians, intervals and outliers as BoxRouter's Common Methodology defines them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

namespace sandfork::bench {

struct Summary {
  std::size_t count = 0;
  double median = 0;
  double mean = 0;
  double p25 = 0;
  double p75 = 0;
  double p95 = 0;
  double min = 0;
  double max = 0;
  /// A 95% bootstrap interval of the median. One value has none.
  std::optional<std::array<double, 2>> ci95{};
};

/// Percentiles are by nearest rank, so an even count's median is the lower middle value. Figures
/// are rounded to five significant digits. `values` must not be empty.
Summary summarize(std::vector<double> values);
double median_of(std::vector<double> values);

/// Returns the values that lie over six robust sigmas, and a factor of two, from the median. It
/// finds none among fewer than eight values, or if they are so many as to be a second mode.
std::vector<double> isolated_among(const std::vector<double>& values);

/// Returns whether the two intervals overlap.
bool agree(const Summary& one, const Summary& other);

}  // namespace sandfork::bench
