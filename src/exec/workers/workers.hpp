#pragma once

#include <functional>
#include <set>
#include <vector>

#include "base/ipc/channel.hpp"
#include "exec/workers/child_events.hpp"

namespace sandfork::exec {

/// The children that do the work of a process which inherits orphans, as PID 1 or as a subreaper.
///
/// The sandbox's root can signal them. It gains nothing: a stopped one is continued, and the
/// processes of one that dies come to us and are killed.
class Workers {
 public:
  /// Readable when `reap` has work.
  int fd() const { return children_.fd(); }
  std::size_t count() const { return pids_.size(); }
  bool has(pid_t pid) const { return pids_.contains(pid); }

  /// The worker keeps only `channel`, `keep` and the standard streams. A failure goes to `channel`.
  pid_t fork(Channel& channel, std::vector<int> keep, const std::function<void()>& work);

  /// `on_change` hears of every child that has ended or stopped. Returns whether any is left.
  bool reap(const std::function<void(pid_t pid, int wait_status)>& on_change = {});

  /// When `kill_strays` next has work.
  Deadline next_look() const;
  void kill_strays();

 private:
  ChildEvents children_;
  std::set<pid_t> pids_;
  bool has_strays_ = false;
};

}  // namespace sandfork::exec
