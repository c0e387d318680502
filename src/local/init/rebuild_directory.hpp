// Rebuilds a directory in the writable layer, under the same name, so that overlayfs can rename it.
// This code runs inside the sandbox, in init, which freezes the other processes meanwhile.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/ipc/channel.hpp"
#include "exec/workers/children.hpp"
#include "exec/workers/file_worker.hpp"
#include "local/init/freezer.hpp"

namespace sandfork::init {

/// The freeze during which a directory is rebuilt, which can last many seconds.
///
/// The supervisors go on running, since they touch no file, so a command can be killed meanwhile.
/// The keeper is told of the freeze, so that it can stop the clocks of the commands that wait.
class RebuildFreeze {
 public:
  /// The parts of init that a rename needs.
  struct Parts {
    Channel* keeper;
    exec::WorkerProcesses* workers;
    Tracees* tracees;
  };

  /// `caller` is the thread that waits for the rename.
  RebuildFreeze(Parts parts, pid_t caller) : parts_(parts), caller_(caller) {}
  RebuildFreeze(const RebuildFreeze&) = delete;
  RebuildFreeze& operator=(const RebuildFreeze&) = delete;
  ~RebuildFreeze();

  void begin();
  /// Hands frozen processes that have been killed to their parents, which cannot wait for them
  /// until init has. This is cheap enough to call for each file.
  void reap_killed();
  /// Returns whether the caller of the rename was dead when `reap_killed` last checked.
  bool has_caller_died() const { return has_caller_died_; }

 private:
  Parts parts_;
  pid_t caller_;
  bool has_caller_died_ = false;
  /// The freezer is set once `begin` has been called.
  std::optional<Freezer> freezer_;
  Deadline next_check_;
  /// The wait status of each frozen thread that `reap_killed` has collected.
  std::map<pid_t, int> stops_;
};

/// Rebuilds a directory in the writable layer, unless it can be renamed as it is. It begins the
/// freeze first, and gives up if the caller dies. A failure leaves the files where they were.
void make_renamable(int parent, const std::string& name, const exec::ReservedNames& reserved_names,
                    RebuildFreeze& freeze);

/// Puts the files back if a rebuild was cut short. No other process may be running.
void undo_unfinished_rebuild(const exec::ReservedNames& reserved_names);
/// Undoes a rebuild that an earlier release left unfinished. Its journal had the same name in all
/// sandboxes, and could be in snapshots.
void undo_rebuild_of_old_version();

}  // namespace sandfork::init
