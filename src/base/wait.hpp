// Waiting for descriptors, with a deadline and a way to cancel.
#pragma once

#include <poll.h>

#include <chrono>
#include <optional>
#include <span>
#include <stop_token>

#include <sandfork/types.hpp>

namespace sandfork {

using Clock = std::chrono::steady_clock;
using Deadline = std::optional<Clock::time_point>;

Deadline deadline_after(Timeout timeout);
bool has_passed(Deadline deadline);

/// How long a caller is willing to wait. The default is for ever.
struct WaitContext {
  Deadline deadline{};
  std::stop_token stop{};

  /// Throws `cancelled` or `timeout` if it has run out.
  void require() const;
};

/// Fills in `revents`, and returns false at the deadline. Throws `cancelled`.
bool wait_for(std::span<pollfd> fds, const WaitContext& wait_context = {});
bool wait_for(int fd, short events, const WaitContext& wait_context = {});

/// Throws `cancelled` or `timeout` if patience runs out first.
void sleep_for(Clock::duration time, const WaitContext& wait_context = {});

/// Whether `wait_for` would return at once.
bool is_ready(int fd, short events);

}  // namespace sandfork
