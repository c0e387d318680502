// The table [environment], of sandfork.toml and of the files that override it.
#pragma once

#include <sandfork/environment.hpp>

#include "environments/settings_file.hpp"

namespace sandfork::environments {

/// Each key replaces what was there, but `env` goes variable by variable, and `network`, `allow`
/// and `deny` are one policy.
void override_environment(EnvironmentOptions& options, const Setting& table,
                          const ProviderNamed& provider_named);

}  // namespace sandfork::environments
