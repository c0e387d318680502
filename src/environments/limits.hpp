#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::environments {

/// Each limit that `given` sets, and otherwise that of `defaults`.
inline Limits with_defaults(Limits given, const Limits& defaults) {
  const auto fill = [&](auto limit) {
    if (!(given.*limit)) given.*limit = defaults.*limit;
  };
  fill(&Limits::cpus);
  fill(&Limits::memory);
  fill(&Limits::pids);
  fill(&Limits::disk);
  return given;
}

/// The environment's limits for an attempt. On this machine, a runaway agent must not take the host
/// with it. The defaults are fixed, so that a result does not depend on the machine's size.
inline Limits limits_for_attempts(const EnvironmentOptions& environment) {
  constexpr Limits kDefaults{.memory = std::uint64_t{8} << 30U, .disk = std::uint64_t{20} << 30U};
  return environment.provider.name() == "local" ? with_defaults(environment.limits, kDefaults)
                                                : environment.limits;
}

}  // namespace sandfork::environments
