// Builds a sandbox's /sys/fs/cgroup, where Java, Node.js, Go and .NET look for its limits.
//
// A limit that a cgroup enforces is shown by that cgroup, read-only. Any other limit is shown by
// plain files with the same names. Most runtimes read those only if /proc/self/mountinfo lists a
// cgroup filesystem there, so the caller's cgroup is mounted too, and the plain files cover it.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

struct CgroupView {
  /// The limit on memory, in bytes.
  std::optional<std::uint64_t> memory{};
  /// The limit on CPU time, in microseconds for each `kCpuPeriod`.
  std::optional<std::int64_t> cpu_quota{};
  /// Whether a cgroup of the sandbox's own enforces the limit on memory, and the one on CPU time.
  bool has_memory_cgroup = false;
  bool has_cpu_cgroup = false;
  static auto fields(auto& m) {
    return std::tie(m.memory, m.cpu_quota, m.has_memory_cgroup, m.has_cpu_cgroup);
  }
};

/// Mounts the view. Call it in the staging area, after `mount_proc_and_sys`, in the new cgroup
/// namespace. If no cgroup counts the sandbox's memory, it returns the file for
/// `show_memory_usage`.
Fd mount_cgroup_view(const CgroupView& view);

/// Sets what the sandbox reads as the memory that it uses.
void show_memory_usage(const Fd& file, std::uint64_t bytes);

}  // namespace sandfork::isolation
