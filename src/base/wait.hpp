// Waits for descriptors and between retries, with a deadline and a way to cancel.
#pragma once

#include <poll.h>

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <stop_token>

#include <sandfork/types.hpp>

namespace sandfork {

using namespace std::chrono_literals;

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

Deadline deadline_after(Timeout timeout);
bool has_passed(Deadline deadline);

/// How long a caller is willing to wait. The default is for ever.
struct WaitContext {
  Deadline deadline{};
  std::stop_token stop{};

  /// Throws `cancelled` if a stop was requested, and `timeout` if the deadline has passed.
  void require() const;
};

/// Fills in `revents`, and returns false at the deadline. Throws `cancelled`.
bool wait_for(std::span<pollfd> fds, const WaitContext& wait = {});
bool wait_for(int fd, short events, const WaitContext& wait = {});

/// Sleeps, but throws `cancelled` or `timeout` if the wait is stopped or its deadline comes first.
void sleep_for(Clock::duration time, const WaitContext& wait = {});

/// Returns whether `wait_for` would return at once.
bool is_ready(int fd, short events);

/// The pauses between the tries of one action. Each is about twice as long as the one before.
class Backoff {
 public:
  /// The defaults suit one request to a provider.
  Backoff() = default;
  Backoff(std::size_t retries, std::chrono::milliseconds first, std::chrono::seconds longest)
      : retries_left_(retries), next_(first), longest_(longest) {}

  /// Waits for the next try, and for at least as long as the server has `asked`. Returns false at
  /// once if the tries are used up, or if `asked` is longer than the longest pause.
  bool pause(const WaitContext& wait, Timeout asked = {});

 private:
  std::size_t retries_left_ = 4;
  std::chrono::milliseconds next_{50};
  std::chrono::milliseconds longest_ = std::chrono::minutes(1);
};

}  // namespace sandfork
