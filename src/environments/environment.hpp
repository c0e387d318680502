// The one place that gives a new sandbox the settings of its environment.
#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::environments {

/// Fills in what `options` leaves unset, because a template keeps no secrets, certificates or
/// limits. The environment's variables are added only if `options.from` is unset, which means that
/// the caller is about to set it to the template.
CreateOptions with_settings_of(const EnvironmentOptions& environment, CreateOptions options);

}  // namespace sandfork::environments
