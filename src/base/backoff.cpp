#include "base/backoff.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace sandfork {

bool Backoff::pause(const WaitContext& wait_context, Timeout asked) {
  if (retries_left_ == 0 || asked > longest_) return false;
  --retries_left_;
  const std::chrono::milliseconds shortest = std::exchange(next_, std::min(2 * next_, longest_));
  // Up to a second more, so that clients that failed together do not return together.
  const auto most_jitter = std::min(shortest, std::chrono::milliseconds(1000));
  const auto time = asked.value_or(shortest) + (std::random_device()() % 1000 * most_jitter / 1000);
  if (wait_context.deadline && Clock::now() + time >= *wait_context.deadline) return false;
  sleep_for(time, wait_context);
  return true;
}

}  // namespace sandfork
