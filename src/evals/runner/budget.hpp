#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <optional>
#include <stop_token>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// What one experiment may still spend. An attempt that is under way counts as much as the dearest
/// so far, so until one has shown what an attempt costs, they run one at a time.
class Budget {
 public:
  /// With no limit it admits every attempt at once.
  explicit Budget(std::optional<double> limit) : limit_(limit) {}

  /// For an attempt that the run has already.
  void add_earlier(const Attempt& attempt);
  /// Waits until a further attempt is sure to start within the budget. Returns false if the budget
  /// is spent. Throws `cancelled`. After true, call `finish`.
  bool start(const std::stop_token& stop);
  /// `counted` is the part of the attempt's cost that was added before.
  void finish(const Attempt& attempt, double counted);
  /// For the cost of grading an attempt again.
  void spend(double dollars);

 private:
  void note_cost(const Attempt& attempt, double counted);

  std::optional<double> limit_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  double spent_ = 0;
  std::optional<double> dearest_;
  std::size_t running_ = 0;
};

/// In US dollars, with its judge and its earlier tries.
inline double cost_of(const Attempt& attempt) { return attempt.total_usage().cost_usd.value_or(0); }

}  // namespace sandfork::evals
