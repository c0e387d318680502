// Init has one capability more than the sandbox's root: CAP_SYS_PTRACE, with which it freezes
// processes and reads the paths that they rename.
#pragma once

#include "exec/workers/protocol.hpp"

namespace sandfork::init {

/// Puts init out of reach of the sandbox's processes, and that capability too.
void shield_init();

/// For a child of init, before it does anything for anyone.
void confine_worker(const exec::WorkerLimits& limits);

}  // namespace sandfork::init
