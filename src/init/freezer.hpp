// Holding every process of the sandbox still.
//
// It is done with ptrace, which needs no cgroup, and which a parent does not notice as it would
// SIGSTOP. A traced thread stays stopped until init waits for it and lets go.
#pragma once

#include <sys/types.h>

#include <vector>

namespace sandfork::init {

class Freezer {
 public:
  /// Returns once no thread but ours can run. The caller must not wait for any child until it
  /// thaws, which it must do even if this fails.
  void freeze();
  /// After this, each stop that `wait` reports must go to `release`.
  void thaw();

  /// Lets a stopped thread go on, if it is one that we trace.
  static void release(pid_t thread, int wait_status);

 private:
  /// Threads that a debugger traces, which we could only stop with SIGSTOP.
  std::vector<pid_t> signalled_;
};

}  // namespace sandfork::init
