// Keeps the attempts of one experiment within its `budget`.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>

#include <sandfork/experiment.hpp>

#include "base/wait.hpp"

namespace sandfork::evals {

/// Returns the attempt's cost in US dollars, including its judge and its earlier tries.
inline double cost_of(const Attempt& attempt) { return attempt.total_usage().cost_usd.value_or(0); }

/// A running attempt counts as much as the most expensive one so far, so attempts run one at a time
/// until the first has shown what an attempt costs.
class Budget {
 public:
  /// With no limit, every attempt is admitted at once.
  explicit Budget(std::optional<double> limit) : limit_(limit) {}

  /// Counts an attempt that the run recorded before it was resumed.
  void add_earlier(const Attempt& attempt) {
    const std::scoped_lock lock(mutex_);
    note_cost(attempt, 0);
  }

  /// Waits until another attempt fits the budget, or returns false if it is spent. Throws
  /// `cancelled`. If it returns true, call `finish` when the attempt ends.
  bool start(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto is_spent = [&] { return limit_ && spent_ >= *limit_; };
    changed_.wait(lock, stop, [&] {
      return !limit_ || running_ == 0 || is_spent() ||
             (highest_cost_ && spent_ + (static_cast<double>(running_) * *highest_cost_) < *limit_);
    });
    WaitContext{.stop = stop}.require();
    if (is_spent()) return false;
    ++running_;
    return true;
  }

  /// `counted` is the part of the attempt's cost that was added before.
  void finish(const Attempt& attempt, double counted) {
    const std::scoped_lock lock(mutex_);
    note_cost(attempt, counted);
    --running_;
    changed_.notify_all();
  }

  /// Counts the cost of grading an attempt again.
  void spend(double dollars) {
    const std::scoped_lock lock(mutex_);
    spent_ += dollars;
    changed_.notify_all();
  }

 private:
  void note_cost(const Attempt& attempt, double counted) {
    spent_ += cost_of(attempt) - counted;
    // An attempt that errored or was skipped says little of what the next will cost.
    if (attempt.verdict != Verdict::errored && attempt.verdict != Verdict::skipped)
      highest_cost_ = std::max(highest_cost_.value_or(0), cost_of(attempt));
  }

  std::optional<double> limit_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  double spent_ = 0;
  std::optional<double> highest_cost_;
  std::size_t running_ = 0;
};

}  // namespace sandfork::evals
