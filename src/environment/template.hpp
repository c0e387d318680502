#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::environments {

/// A template is the last of a chain of snapshots: the seeded files, each step, and the settings
/// for sessions. Each is named by a key that covers all before it, so a chain is made only from the
/// first link that is missing.
Snapshot prepare_template(const EnvironmentOptions& environment, const TaskOptions& options);

}  // namespace sandfork::environments
