// Holding every process of the sandbox still.
//
// It is done with ptrace, which needs no cgroup, and which a parent does not notice as it would
// SIGSTOP. A traced thread stays stopped until init waits for it, and hands it to `Tracees`.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::init {

/// Init must wait for no child while one of these lives.
class Freezer {
 public:
  Freezer() = default;
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer();

  /// Returns once no thread can run but ours and `spared`, which is one that waits for us.
  void freeze(pid_t spared = 0);

 private:
  void stop_by_signal(pid_t thread);

  /// Threads that a debugger traces, and when each has had its time to stop at a gentle signal.
  std::map<pid_t, Deadline> nudged_;
  std::vector<pid_t> stopped_;
};

}  // namespace sandfork::init
