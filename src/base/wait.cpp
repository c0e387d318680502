#include "base/wait.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/errors.hpp"
#include "base/sys/fd.hpp"

namespace sandfork {
namespace {

bool poll_until(std::span<pollfd> fds, Deadline deadline) {
  for (;;) {
    timespec left{};
    if (deadline) {
      const auto nanoseconds = std::max(*deadline - Clock::now(), Clock::duration::zero()).count();
      left = {.tv_sec = nanoseconds / std::nano::den, .tv_nsec = nanoseconds % std::nano::den};
    }
    const int ready = ::ppoll(fds.data(), fds.size(), deadline ? &left : nullptr, nullptr);
    if (check_unless(EINTR, ready, "wait for descriptors")) return ready > 0;
  }
}

void require_not_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "cancelled");
}

}  // namespace

Deadline deadline_after(Timeout timeout) {
  if (!timeout) return std::nullopt;
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(100);  // Below any overflow.
  return Clock::now() + std::clamp(*timeout, std::chrono::milliseconds(0), kLongest);
}

bool has_passed(Deadline deadline) { return deadline && Clock::now() >= *deadline; }

void WaitContext::require() const {
  require_not_stopped(stop);
  if (has_passed(deadline)) fail(ErrorCode::timeout, "timed out");
}

bool wait_for(std::span<pollfd> fds, const WaitContext& wait_context) {
  if (!wait_context.stop.stop_possible()) return poll_until(fds, wait_context.deadline);

  const Fd stopped = own(::eventfd(0, EFD_CLOEXEC), "make an event");
  const std::stop_callback on_stop(wait_context.stop, [&] { ::eventfd_write(stopped.get(), 1); });
  std::vector<pollfd> all(fds.begin(), fds.end());
  all.push_back({stopped.get(), POLLIN, 0});
  const bool ready = poll_until(all, wait_context.deadline);
  require_not_stopped(wait_context.stop);
  std::copy_n(all.begin(), fds.size(), fds.begin());
  return ready;
}

bool wait_for(int fd, short events, const WaitContext& wait_context) {
  std::array fds{pollfd{fd, events, 0}};
  return wait_for(fds, wait_context);
}

void sleep_for(Clock::duration time, const WaitContext& wait_context) {
  const Clock::time_point end = Clock::now() + time;
  wait_for(-1, 0, {std::min(end, wait_context.deadline.value_or(end)), wait_context.stop});
  wait_context.require();
}

bool is_ready(int fd, short events) { return wait_for(fd, events, {.deadline = Clock::now()}); }

}  // namespace sandfork
