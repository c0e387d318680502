#include "base/wait.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>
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
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(100);  // This cannot overflow.
  return Clock::now() + std::clamp(*timeout, std::chrono::milliseconds(0), kLongest);
}

bool has_passed(Deadline deadline) { return deadline && Clock::now() >= *deadline; }

void WaitContext::require() const {
  require_not_stopped(stop);
  if (has_passed(deadline)) fail(ErrorCode::timeout, "timed out");
}

bool wait_for(std::span<pollfd> fds, const WaitContext& wait) {
  if (!wait.stop.stop_possible()) return poll_until(fds, wait.deadline);

  const Fd stopped = own(::eventfd(0, EFD_CLOEXEC), "make an event");
  const std::stop_callback on_stop(wait.stop, [&] { ::eventfd_write(stopped.get(), 1); });
  std::vector<pollfd> all(fds.begin(), fds.end());
  all.push_back({stopped.get(), POLLIN, 0});
  const bool ready = poll_until(all, wait.deadline);
  require_not_stopped(wait.stop);
  std::copy_n(all.begin(), fds.size(), fds.begin());
  return ready;
}

bool wait_for(int fd, short events, const WaitContext& wait) {
  std::array fds{pollfd{fd, events, 0}};
  return wait_for(fds, wait);
}

void sleep_for(Clock::duration time, const WaitContext& wait) {
  const Clock::time_point end = Clock::now() + time;
  wait_for(-1, 0, {std::min(end, wait.deadline.value_or(end)), wait.stop});
  wait.require();
}

bool is_ready(int fd, short events) { return wait_for(fd, events, {.deadline = Clock::now()}); }

bool Backoff::pause(const WaitContext& wait, Timeout asked) {
  if (retries_left_ == 0 || asked > longest_) return false;
  --retries_left_;
  const std::chrono::milliseconds shortest = std::exchange(next_, std::min(2 * next_, longest_));
  // Add up to a second of jitter, so that clients that failed together do not retry together.
  const auto most_jitter = std::min(shortest, std::chrono::milliseconds(1000));
  const auto time = asked.value_or(shortest) + (std::random_device()() % 1000 * most_jitter / 1000);
  if (wait.deadline && Clock::now() + time >= *wait.deadline) return false;
  sleep_for(time, wait);
  return true;
}

}  // namespace sandfork
