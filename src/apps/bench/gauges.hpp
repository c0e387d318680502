// Measures what a snapshot costs besides the time of its call: how long the sandbox's processes
// stand still, and how much disk the provider takes.
#pragma once

#include <future>
#include <mutex>
#include <optional>

#include "apps/bench/trial.hpp"

namespace sandfork::bench {

/// A process in a sandbox that reads the monotonic clock about every millisecond. It keeps the
/// sandbox busy, and ends with it.
class Ticker {
 public:
  /// What has happened between two calls of `read`.
  struct Gaps {
    /// The longest time between two ticks, in milliseconds.
    double longest = 0;
    /// The sum of the gaps of more than 5 ms.
    double long_in_all = 0;
    /// The number of ticks since the process started.
    std::size_t ticks = 0;
  };

  /// `script` is Python that defines `tick(number)`. By default, the process writes no file.
  Ticker(BenchTrial& trial, const Sandbox& sandbox,
         const std::string& script = "def tick(number): pass");

  /// Returns the gaps since the previous call. At least one tick lies between two calls.
  Gaps read();

 private:
  BenchTrial* trial_;
  std::optional<Process> process_;
};

/// Follows the growth of the provider's whole store, from the gauge's construction on.
class DiskGauge {
 public:
  explicit DiskGauge(Provider provider);

  /// Also samples the growth ten times a second, until `record`.
  void sample_in_background();
  /// Returns the growth in bytes, or nothing if the provider cannot tell.
  std::optional<double> sample();
  /// Ends the sampling. Records the stages `disk` and `disk_peak`, if the provider can tell.
  void record(BenchTrial& trial);

 private:
  Provider provider_;
  std::optional<double> start_;
  std::mutex mutex_;
  double peak_ = 0;
  std::future<void> sampling_;
  /// This is declared last, so that its destruction ends the sampling before that is awaited.
  std::promise<void> end_;
};

}  // namespace sandfork::bench
