// Creates and manages a sandbox's cgroups, on v1 and v2. Only limits on CPUs and memory need one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace sandfork::isolation {

/// The kernel's default period for a quota of CPU time, in microseconds.
inline constexpr int kCpuPeriod = 100'000;
/// Returns the microseconds of each period that amount to that many CPUs.
std::int64_t cpu_quota(double cpus);

struct Cgroup {
  std::string path{};
  bool is_v2 = false;
  std::optional<double> cpus{};
  std::optional<std::uint64_t> memory{};
  /// Only the fields that `join_cgroup` needs are sent to init.
  static auto fields(auto& m) { return std::tie(m.path, m.is_v2); }
};

/// Finds where we may make cgroups called `name` with these limits. A limit that no cgroup can take
/// is left out of the result. `self` is our folder in /proc.
std::vector<Cgroup> plan_cgroups(const std::string& name, std::optional<double> cpus,
                                 std::optional<std::uint64_t> memory,
                                 const std::string& self = "/proc/self");

void create_cgroup(const Cgroup& cgroup);
/// systemd turns off controllers that none of its own units needs. This turns them on, or fails.
void restore_cgroup_limits(const Cgroup& cgroup);
/// Moves the calling process, which must have no other threads, into the cgroup.
void join_cgroup(const Cgroup& cgroup);
/// Returns how many of the cgroup's processes the kernel has killed for lack of memory.
std::uint64_t memory_kills(const Cgroup& cgroup);
/// Removes a cgroup if it exists, and waits a moment for any of its processes that are exiting.
void remove_cgroup(const std::string& path);

}  // namespace sandfork::isolation
