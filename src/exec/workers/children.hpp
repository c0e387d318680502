// Forks, reaps and kills child processes for init, the guest and supervisors. This code runs inside
// the sandbox, where untrusted processes can signal those children.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <vector>

#include "base/ipc/channel.hpp"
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

/// Signals the descendants of this process, except the `spared` children and theirs. Returns
/// whether it found any. A process that is forked meanwhile is missed, so callers repeat the call.
bool signal_descendants(int number, const std::set<pid_t>& spared = {});

/// The workers of a process that inherits orphans, as PID 1 or as a subreaper.
///
/// The sandbox's root gains nothing by signalling a worker. A stopped worker is continued, and the
/// orphans of one that dies come to this process and are killed.
class WorkerProcesses {
 public:
  /// Returns a descriptor that is readable when `reap` has work.
  int fd() const { return children_.fd(); }
  std::size_t count() const { return pids_.size(); }
  bool has(pid_t pid) const { return pids_.contains(pid); }

  /// Forks a worker that keeps only `channel`, `keep` and stdio, and reports failure on `channel`.
  pid_t fork(Channel& channel, std::vector<int> keep, const std::function<void()>& work);

  /// Calls `on_change` for each child that has ended or stopped. Returns whether any child is left.
  bool reap(const std::function<void(pid_t pid, int wait_status)>& on_change = {});

  /// Returns the time at which `kill_orphans` next has work.
  Deadline next_check() const;
  void kill_orphans();

 private:
  ChildEvents children_;
  std::set<pid_t> pids_;
  bool has_orphans_ = false;
};

}  // namespace sandfork::exec
