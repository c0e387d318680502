#pragma once

#include <sys/types.h>

#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

/// Starts the command as the leader of a new session, and sends `Started` to the keeper. If the
/// program cannot be run, there is still a process: it explains on its stderr, and exits with 126
/// or 127.
pid_t launch_command(const Execute& request, Channel& keeper);

}  // namespace sandfork::exec
