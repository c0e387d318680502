#pragma once

#include <sys/types.h>

#include <functional>

#include "base/sys/fd.hpp"

namespace sandfork::exec {

/// A descriptor that is readable when a child has changed state. SIGCHLD must be blocked.
class ChildEvents {
 public:
  ChildEvents();

  int fd() const { return signals_.get(); }

  /// Calls `on_change` for each child that has ended or stopped. Returns whether any is left.
  bool reap(const std::function<void(pid_t pid, int wait_status)>& on_change) const;

 private:
  Fd signals_;
};

}  // namespace sandfork::exec
