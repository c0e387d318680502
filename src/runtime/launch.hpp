#pragma once

#include <sched.h>

#include "base/channel.hpp"
#include "runtime/cgroup.hpp"
#include "runtime/root_filesystem.hpp"

namespace sandfork::runtime {

/// What the kernel holds a sandbox to.
struct Resources {
  std::uint32_t processes = 4096;
  std::vector<Cgroup> cgroups{};
  std::optional<cpu_set_t> cpus{};
};

struct LaunchPlan {
  Overlay overlay{};
  Resources resources{};
  bool rename_assist = true;
  /// The init program, open.
  int program = -1;
  /// The network namespace of an earlier init of this sandbox, or -1 for a new one.
  int network = -1;
};

struct Launched {
  /// Readable once init, and with it every process of the sandbox, has ended.
  Fd process;
  pid_t pid = 0;
  Channel init;
  /// Keeps the overlay mounted, so that the holder chooses when to pay for unmounting it.
  Fd root;
  Fd network;
};

/// Starts init with all isolation in place, and returns when it is ready. The caller must be root
/// of the outer namespace, have no other threads, and ignore SIGCHLD.
Launched launch(const LaunchPlan& plan);

/// Kills init, if it still runs, and waits until all of the sandbox's processes are gone.
void kill_and_wait(const Fd& process);

}  // namespace sandfork::runtime
