// Enforces a sandbox's limits: through the kernel where it can, and otherwise by polling.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/limits.hpp>

#include "base/sys/procfs.hpp"
#include "exec/processes/job.hpp"
#include "exec/workers/protocol.hpp"
#include "local/common/isolation/launch.hpp"

namespace sandfork::keeper {

class Limiter final : public exec::LimitWatch {
 public:
  /// Makes the cgroups and notes them in the sandbox's folder. Fails if a limit cannot be enforced.
  Limiter(const Limits& limits, const std::string& id, int folder);

  const isolation::Resources& resources() const { return resources_; }
  const std::map<std::string, std::string>& enforcement() const { return enforcement_; }
  /// Returns a notice for the user about each limit that is enforced more weakly than by a cgroup.
  std::vector<std::string> notices() const;

  /// Makes `check_memory` write the usage to that file, which programs in the sandbox can read.
  void show_memory_usage_in(Fd file) { memory_usage_ = std::move(file); }

  exec::WorkerLimits worker_limits() const;
  std::uint64_t memory_kills() const override;
  bool limits_disk() const override { return limits_.disk.has_value(); }
  /// Guesses quickly, from the free space of the whole filesystem.
  bool may_be_over_disk() const;
  /// Makes `may_be_over_disk` true until the next check.
  void request_disk_check() override { is_disk_suspect_ = true; }

  /// Returns when the next of the three checks below is due.
  Deadline next_check() const;
  /// Restores any cgroup limit that has been taken out of force, and fails if it cannot.
  void check_cgroups(bool at_once = false);
  /// Kills the largest process if memory is over a limit that no cgroup enforces.
  void check_memory(const std::optional<Procfs>& proc);
  /// Returns whether the sandbox has grown past its limit, or further past it.
  bool check_disk(const std::function<std::uint64_t()>& measure, bool at_once = false);

 private:
  void pin_cpus(double cpus);
  std::uint64_t free_bytes() const;

  int folder_;
  Limits limits_;
  isolation::Resources resources_;
  std::map<std::string, std::string> enforcement_;
  /// Each of these deadlines is unset if its limit is not polled.
  Deadline cgroups_due_;
  Deadline memory_due_;
  Deadline disk_due_;
  Fd memory_usage_;
  std::uint64_t memory_kills_ = 0;
  std::uint64_t disk_used_ = 0;
  bool is_disk_suspect_ = false;
  std::uint64_t free_at_last_check_ = free_bytes();
};

}  // namespace sandfork::keeper
