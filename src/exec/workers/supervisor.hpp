#pragma once

#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// Runs one command, and returns when it and all that it started are gone.
///
/// This process is their subreaper: whatever they do, they stay its descendants, so a timeout can
/// find every one of them without a cgroup.
void supervise(Channel& keeper);

}  // namespace sandfork::exec
