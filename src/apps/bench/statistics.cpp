#include "apps/bench/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>

namespace sandfork::bench {
namespace {

/// The method's intervals come from Python's `random.seed(0)`, which fills the Mersenne Twister
/// from the key {0} as its authors' `init_by_array` does. No standard seed sequence does that.
struct PythonSeed {
  using result_type = std::uint32_t;  // NOLINT(readability-identifier-naming): the standard's name.

  template <class Iterator>
  void generate(Iterator state, Iterator end) const {
    const auto size = static_cast<std::uint32_t>(end - state);
    const auto spread = [&](std::uint32_t at) { return state[at - 1] ^ (state[at - 1] >> 30U); };
    state[0] = 19650218;
    for (std::uint32_t at = 1; at < size; ++at) state[at] = (1812433253 * spread(at)) + at;

    std::uint32_t at = 1;
    for (std::uint32_t step = 0; step < (2 * size) - 1; ++step) {
      state[at] = step < size ? state[at] ^ (spread(at) * 1664525)
                              : (state[at] ^ (spread(at) * 1566083941)) - at;
      if (++at < size) continue;
      state[0] = state[size - 1];
      at = 1;
    }
    state[0] = 0x80000000;
  }
};

double next_fraction(std::mt19937& generator) {
  const std::uint64_t high = generator() >> 5U;
  const std::uint64_t low = generator() >> 6U;
  return std::ldexp(static_cast<double>((high << 26U) | low), -53);
}

double percentile(const std::vector<double>& sorted, std::size_t percent) {
  return sorted[(((sorted.size() * percent) + 99) / 100) - 1];
}

std::array<double, 2> bootstrap_median(const std::vector<double>& sorted) {
  PythonSeed seed;
  std::mt19937 generator(seed);
  std::vector<double> medians(10000);
  std::vector<double> resample(sorted.size());
  for (double& median : medians) {
    for (double& value : resample) {
      const double position = next_fraction(generator) * static_cast<double>(sorted.size());
      value = sorted[static_cast<std::size_t>(position)];
    }
    const auto middle = resample.begin() + ((std::ssize(resample) - 1) / 2);
    std::ranges::nth_element(resample, middle);
    median = *middle;
  }
  std::ranges::sort(medians);
  return {medians[249], medians[9750]};
}

double rounded(double value) {
  if (value == 0) return 0;
  const double digits = 4 - std::floor(std::log10(std::abs(value)));
  const double scale = std::pow(10, std::abs(digits));
  return digits >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace

Summary summarize(std::vector<double> values) {
  std::ranges::sort(values);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  Summary summary{.count = values.size(),
                  .median = rounded(percentile(values, 50)),
                  .mean = rounded(sum / static_cast<double>(values.size())),
                  .p25 = rounded(percentile(values, 25)),
                  .p75 = rounded(percentile(values, 75)),
                  .p95 = rounded(percentile(values, 95)),
                  .min = rounded(values.front()),
                  .max = rounded(values.back())};
  if (values.size() > 1) {
    const auto [low, high] = bootstrap_median(values);
    summary.ci95 = {rounded(low), rounded(high)};
  }
  return summary;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return percentile(values, 50);
}

std::vector<double> isolated_among(const std::vector<double>& values) {
  if (values.size() < 8) return {};
  const double median = median_of(values);
  std::vector<double> distances = values;
  for (double& value : distances) value = std::abs(value - median);
  const double sigma = 1.4826 * median_of(distances);
  std::vector<double> isolated;
  std::ranges::copy_if(values, std::back_inserter(isolated), [&](double value) {
    return std::abs(value - median) > 6 * sigma && (value >= 2 * median || 2 * value <= median);
  });
  if (isolated.size() > std::max<std::size_t>(1, values.size() / 20)) return {};
  return isolated;
}

bool agree(const Summary& one, const Summary& other) {
  return one.ci95 && other.ci95 && (*one.ci95)[0] <= (*other.ci95)[1] &&
         (*other.ci95)[0] <= (*one.ci95)[1];
}

}  // namespace sandfork::bench
