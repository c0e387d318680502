// Holding every process of the sandbox still.
//
// It is done with ptrace, which needs no cgroup, and which a parent does not notice as it would
// SIGSTOP. A traced thread stays stopped until init hands it to `Tracees`.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::init {

/// Init must hand no thread to `Tracees` while one of these lives.
class Freezer {
 public:
  Freezer() = default;
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer();

  /// Returns once no thread can run but ours and those that are spared.
  void freeze(const std::set<pid_t>& spared = {});

 private:
  void stop_by_signal(pid_t thread);

  /// Threads that a debugger traces, and when each has had its time to stop at a gentle signal.
  std::map<pid_t, Deadline> nudged_;
  std::vector<pid_t> stopped_;
};

}  // namespace sandfork::init
