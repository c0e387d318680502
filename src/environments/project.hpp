// Reads the [environment] table of sandfork.toml and of experiments, and fills in default limits.
#pragma once

#include <sandfork/environment.hpp>

#include "environments/settings_file.hpp"

namespace sandfork::environments {

/// Applies a table to `options`. Each key replaces its old value, except that `env` merges by
/// variable, and `network`, `allow` and `deny` form one policy.
void override_environment(EnvironmentOptions& options, const Setting& table,
                          const ProviderNamed& provider_named);

/// Returns `given`, with each unset limit taken from `defaults`.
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

/// Returns the limits for an attempt. Local sandboxes get defaults, so that a runaway agent cannot
/// exhaust the host. They are fixed, so that results do not depend on the machine's size.
inline Limits limits_for_attempts(const EnvironmentOptions& environment) {
  constexpr Limits kDefaults{.memory = std::uint64_t{8} << 30U, .disk = std::uint64_t{20} << 30U};
  return environment.provider.name() == "local" ? with_defaults(environment.limits, kDefaults)
                                                : environment.limits;
}

}  // namespace sandfork::environments
