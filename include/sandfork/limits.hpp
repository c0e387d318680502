// The limits on a sandbox's resources, and its use of them.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork {

/// A limit that is unset does not apply, except `pids`. A limit that cannot be enforced fails the
/// creation of the sandbox.
struct Limits {
  /// CPU time, as a number of CPUs: 0.5 is half of one.
  std::optional<double> cpus{};
  /// The memory, in bytes. Past it the largest process is killed, and the sandbox lives on.
  std::optional<std::uint64_t> memory{};
  /// The number of processes and threads. Default: the provider's limit.
  std::optional<std::uint32_t> pids{};
  /// The bytes in files that were added or changed since the sandbox was created.
  std::optional<std::uint64_t> disk{};
  /// The sandbox is destroyed this long after its creation, whatever its state.
  Timeout ttl{};
};

/// What a sandbox uses, counted as `Limits` counts it.
struct Usage {
  /// The CPU time since the sandbox was last started.
  std::chrono::nanoseconds cpu_time{};
  std::uint64_t memory = 0;
  std::uint32_t pids = 0;
  std::uint64_t disk = 0;
  /// How many processes were killed for memory since the sandbox was last started.
  std::uint64_t memory_kills = 0;
  /// How each limit is enforced, by its name, such as `memory`: `cgroup`. Empty while stopped.
  std::map<std::string, std::string> enforcement{};
};

}  // namespace sandfork
