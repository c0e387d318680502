#pragma once

#include <map>
#include <optional>

#include "base/ipc/channel.hpp"
#include "exec/workers/workers.hpp"
#include "local/init/freezer.hpp"
#include "local/init/tracees.hpp"

namespace sandfork::init {

/// The freeze during which a directory is rebuilt, which can last many seconds.
///
/// The supervisors go on running, since they touch no file. So a command can be killed meanwhile,
/// and the keeper is told so that it can stop the clocks of the commands that have to wait.
class Standstill {
 public:
  /// The parts of init that it works with.
  struct Parts {
    Channel* keeper;
    exec::Workers* workers;
    Tracees* tracees;
  };

  /// `caller` is the thread that waits for the rename.
  Standstill(Parts parts, pid_t caller) : parts_(parts), caller_(caller) {}
  Standstill(const Standstill&) = delete;
  Standstill& operator=(const Standstill&) = delete;
  ~Standstill();

  void begin();
  /// Hands the frozen processes that have been killed to their parents, which cannot wait for them
  /// until we have. It is cheap enough to call for each file.
  void attend();
  /// As `attend` last saw it.
  bool has_caller_died() const { return has_caller_died_; }

 private:
  Parts parts_;
  pid_t caller_;
  bool has_caller_died_ = false;
  /// It is set from `begin` on.
  std::optional<Freezer> freezer_;
  Deadline next_look_;
  /// The wait status of each frozen thread that `attend` has collected.
  std::map<pid_t, int> stops_;
};

}  // namespace sandfork::init
