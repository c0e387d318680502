#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/limits.hpp>

#include "base/sys/procfs.hpp"
#include "exec/processes/limit_watch.hpp"
#include "exec/workers/protocol.hpp"
#include "local/common/isolation/launch.hpp"

namespace sandfork::keeper {

/// Holds a sandbox to its limits: through the kernel where it can, and otherwise by looking often.
class Limiter final : public exec::LimitWatch {
 public:
  /// Makes the cgroups, and notes them in the sandbox's folder. Fails if a limit cannot be
  /// enforced.
  Limiter(const Limits& limits, const std::string& id, int folder);

  const isolation::Resources& resources() const { return resources_; }
  const std::map<std::string, std::string>& enforcement() const { return enforcement_; }
  /// For the user, about each limit that is weaker than a cgroup's.
  std::vector<std::string> notices() const;

  /// Each look at memory is then written to that file, which a new init has made.
  void show_memory_usage_in(Fd file) { memory_usage_ = std::move(file); }

  exec::WorkerLimits worker_limits() const;
  std::uint64_t memory_kills() const override;
  bool limits_disk() const override { return limits_.disk.has_value(); }
  /// A quick guess, from the free space of the whole filesystem.
  bool may_be_over_disk() const;
  /// Makes that guess true until the next look.
  void suspect_disk() override { is_disk_suspect_ = true; }

  /// When one of the three below next has work.
  Deadline next_look() const;
  /// Fails if a limit has been taken out of force, and cannot be put back.
  void look_at_cgroups(bool at_once = false);
  /// Kills the largest process if memory is over a limit that no cgroup enforces.
  void look_at_memory(const std::optional<Procfs>& proc);
  /// Returns whether the sandbox has grown past its limit, or further past it.
  bool look_at_disk(const std::function<std::uint64_t()>& measure, bool at_once = false);

 private:
  void pin_cpus(double cpus);
  std::uint64_t free_bytes() const;

  int folder_;
  Limits limits_;
  isolation::Resources resources_;
  std::map<std::string, std::string> enforcement_;
  /// Unset for what is not polled.
  Deadline cgroups_due_;
  Deadline memory_due_;
  Deadline disk_due_;
  Fd memory_usage_;
  std::uint64_t memory_kills_ = 0;
  std::uint64_t disk_used_ = 0;
  bool is_disk_suspect_ = false;
  std::uint64_t free_at_last_look_ = free_bytes();
};

}  // namespace sandfork::keeper
