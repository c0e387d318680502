// Cgroups, v1 and v2. Only limits on CPUs and memory need one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace sandfork::isolation {

/// The kernel's default period for a quota of CPU time, in microseconds.
inline constexpr int kCpuPeriod = 100'000;
/// The microseconds of each period that amount to that many CPUs.
std::int64_t cpu_quota(double cpus);

struct Cgroup {
  std::string path{};
  bool is_v2 = false;
  std::optional<double> cpus{};
  std::optional<std::uint64_t> memory{};
  /// What `join` needs.
  static auto fields(auto& m) { return std::tie(m.path, m.is_v2); }
};

/// Finds places where we may make a cgroup called `name` with these limits. A limit that has no
/// place is in none of them. `self` is our folder in /proc.
std::vector<Cgroup> plan_cgroups(const std::string& name, std::optional<double> cpus,
                                 std::optional<std::uint64_t> memory,
                                 const std::string& self = "/proc/self");

void create(const Cgroup& cgroup);
/// systemd turns off controllers that none of its own units needs. This undoes that, or fails.
void keep_in_force(const Cgroup& cgroup);
/// Moves the calling process, which must have no other threads.
void join_cgroup(const Cgroup& cgroup);
/// How many of its processes the kernel has killed for memory.
std::uint64_t memory_kills(const Cgroup& cgroup);
/// Waits a moment for processes that are on their way out. Succeeds if it is gone already.
void remove_cgroup(const std::string& path);

}  // namespace sandfork::isolation
