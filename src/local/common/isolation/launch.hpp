// Starts a sandbox's init in new namespaces, with its limits and seccomp filter in place. Its root
// is the staging area, until the keeper gives it an overlay.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/ipc/channel.hpp"
#include "base/wait.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "local/common/isolation/cgroup_view.hpp"

namespace sandfork::isolation {

/// The times of one process's steps in starting a sandbox, which the benchmark shows.
struct Timeline {
  /// The name of each step and the time at which it ended, on a clock that all processes share.
  std::vector<std::pair<std::string, std::int64_t>> steps{};
  static auto fields(auto& m) { return std::tie(m.steps); }

  void finished(const char* step) {
    steps.emplace_back(step, Clock::now().time_since_epoch() / std::chrono::nanoseconds(1));
  }
};

/// The steps of the keeper and of init, which work at the same time.
struct Timelines {
  static constexpr std::uint32_t kType = 152;
  Timeline keeper{};
  Timeline init{};
  static auto fields(auto& m) { return std::tie(m.keeper, m.init); }
};

/// The limits that the kernel enforces on a sandbox.
struct Resources {
  std::uint32_t processes = 4096;
  std::vector<Cgroup> cgroups{};
  /// The CPUs that the sandbox is pinned to. It is not pinned if this is empty.
  std::vector<std::size_t> cpus{};
  CgroupView view{};
  static auto fields(auto& m) { return std::tie(m.processes, m.cgroups, m.cpus, m.view); }
};

struct LaunchPlan {
  static constexpr std::uint32_t kType = 150;
  Resources resources{};
  bool rename_assist = true;
  static auto fields(auto& m) { return std::tie(m.resources, m.rename_assist); }
};

struct Launched {
  /// A pidfd that is readable once init, and with it every process of the sandbox, has ended.
  Fd process;
  pid_t pid = 0;
  Channel init;
  /// The sandbox's own /proc, and its mount and network namespaces.
  Fd proc;
  Fd mounts;
  Fd network;
  /// The file that `mount_cgroup_view` returned, if any.
  Fd memory_usage;
  Timelines timelines;
};

/// An init that is starting. Most of its work is the same for every sandbox, and the new process
/// does that while its caller prepares the plan. The caller must be root of the outer namespace,
/// have no other threads, and ignore SIGCHLD.
class Launch {
 public:
  /// `program` is a descriptor of init's executable. `network` is the namespace of an earlier init
  /// of this sandbox, or -1 for a new one.
  Launch(int program, int network);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() { abandon(); }

  pid_t pid() const { return launched_.pid; }
  /// Records that the caller has finished a step.
  void finished(const char* step) { launched_.timelines.keeper.finished(step); }

  /// Lets the process go on. Its first step needs no ids, so a launch can begin before those of the
  /// outer namespace are mapped.
  void note_mapped_ids();
  /// Sends the plan to the new process, without waiting for it to be carried out.
  void proceed(const LaunchPlan& plan);
  /// Returns when the process has all its namespaces. It goes on to load its seccomp filter and to
  /// run init's program, and then says `Done`.
  Launched finish();
  /// Ends the process, unless `finish` has handed it over.
  void abandon() noexcept;

 private:
  Launched launched_;
  /// A pipe on which the process hears that its ids are mapped.
  Fd mapped_;
};

/// Kills init, if it still runs, and waits until all of the sandbox's processes are gone.
void kill_and_wait(const Fd& process);

}  // namespace sandfork::isolation
