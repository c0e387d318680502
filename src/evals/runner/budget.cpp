#include "evals/runner/budget.hpp"

#include <algorithm>

#include "base/wait.hpp"

namespace sandfork::evals {

void Budget::note_cost(const Attempt& attempt, double counted) {
  spent_ += cost_of(attempt) - counted;
  // One that errored or was skipped says little of what the next will cost.
  if (attempt.verdict != Verdict::errored && attempt.verdict != Verdict::skipped)
    dearest_ = std::max(dearest_.value_or(0), cost_of(attempt));
}

void Budget::add_earlier(const Attempt& attempt) {
  const std::scoped_lock lock(mutex_);
  note_cost(attempt, 0);
}

bool Budget::start(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto is_spent = [&] { return limit_ && spent_ >= *limit_; };
  changed_.wait(lock, stop, [&] {
    return !limit_ || running_ == 0 || is_spent() ||
           (dearest_ && spent_ + (static_cast<double>(running_) * *dearest_) < *limit_);
  });
  WaitContext{.stop = stop}.require();
  if (is_spent()) return false;
  ++running_;
  return true;
}

void Budget::finish(const Attempt& attempt, double counted) {
  const std::scoped_lock lock(mutex_);
  note_cost(attempt, counted);
  --running_;
  changed_.notify_all();
}

void Budget::spend(double dollars) {
  const std::scoped_lock lock(mutex_);
  spent_ += dollars;
  changed_.notify_all();
}

}  // namespace sandfork::evals
