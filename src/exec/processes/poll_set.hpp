// The event loop of a keeper or a guest, built on `poll`.
#pragma once

#include <functional>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::exec {

/// One iteration of the event loop. It is filled afresh each time, so nothing is ever unregistered.
/// An earlier handler of the same iteration may have closed a descriptor, so handlers must check.
class PollSet {
 public:
  void watch(int fd, short events, std::function<void()> handler);
  /// Makes `dispatch` return by the deadline at the latest.
  void wake_at(Deadline deadline);

  /// Waits, then calls the handlers of what is ready, in the order they were added.
  void dispatch();

 private:
  std::vector<pollfd> fds_;
  std::vector<std::function<void()>> handlers_;
  Deadline deadline_;
};

}  // namespace sandfork::exec
