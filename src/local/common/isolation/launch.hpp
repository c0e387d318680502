#pragma once

#include "base/ipc/channel.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "local/common/isolation/cgroup_view.hpp"
#include "local/common/isolation/root_filesystem.hpp"
#include "local/common/isolation/timeline.hpp"

namespace sandfork::isolation {

/// What the kernel holds a sandbox to.
struct Resources {
  std::uint32_t processes = 4096;
  std::vector<Cgroup> cgroups{};
  /// Those that it is pinned to, if any.
  std::vector<std::size_t> cpus{};
  CgroupView view{};
  static auto fields(auto& m) { return std::tie(m.processes, m.cgroups, m.cpus, m.view); }
};

struct LaunchPlan {
  static constexpr std::uint32_t kType = 150;
  Overlay overlay{};
  Resources resources{};
  bool rename_assist = true;
  static auto fields(auto& m) { return std::tie(m.overlay, m.resources, m.rename_assist); }
};

struct Launched {
  /// Readable once init, and with it every process of the sandbox, has ended.
  Fd process;
  pid_t pid = 0;
  Channel init;
  /// Keeps the overlay mounted, so that the holder chooses when to pay for unmounting it.
  Fd root;
  Fd network;
  /// What `mount_cgroup_view` returned.
  Fd memory_usage;
  Timelines timelines;
};

/// An init on its way. What is the same for every sandbox is most of the work, and the new process
/// does that while its caller prepares the rest. The caller must be root of the outer namespace,
/// have no other threads, and ignore SIGCHLD.
class Launch {
 public:
  /// `program` is init, open. `network` and `ipc` are namespaces of an earlier init of this
  /// sandbox, or -1 for new ones.
  Launch(int program, int network, int ipc = -1);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() { abandon(); }

  pid_t pid() const { return launched_.pid; }
  /// Notes a step of the caller's.
  void finished(const char* step) { launched_.timelines.keeper.finished(step); }

  /// Does not wait.
  void proceed(const LaunchPlan& plan);
  /// Returns when init is ready, with all isolation in place.
  Launched finish();
  /// Ends the process, unless `finish` has handed it over.
  void abandon() noexcept;

 private:
  Launched launched_;
};

/// Kills init, if it still runs, and waits until all of the sandbox's processes are gone.
void kill_and_wait(const Fd& process);

}  // namespace sandfork::isolation
