// A supervisor starts one command and watches all its processes. It runs inside the sandbox.
#pragma once

#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// Runs one command, and returns when it and all that it started are gone. This process becomes
/// their subreaper, so they stay its descendants, and a timeout can find them all without a cgroup.
void supervise(Channel& keeper);

}  // namespace sandfork::exec
