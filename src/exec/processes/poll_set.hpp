#pragma once

#include <functional>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::exec {

/// One turn of the event loop. It is filled afresh each turn, so nothing is ever unregistered; but
/// an earlier handler of the same turn may have closed a descriptor, so handlers check.
class PollSet {
 public:
  void watch(int fd, short events, std::function<void()> handler);
  /// Ends the turn by then at the latest.
  void wake_at(Deadline deadline);

  /// Waits, then calls the handlers of what is ready, in the order they were added.
  void dispatch();

 private:
  std::vector<pollfd> fds_;
  std::vector<std::function<void()>> handlers_;
  Deadline deadline_;
};

}  // namespace sandfork::exec
