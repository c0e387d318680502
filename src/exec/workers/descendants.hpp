#pragma once

#include <sys/types.h>

#include <set>

namespace sandfork::exec {

/// Signals the descendants of this process, but not to `spared` children or theirs.
/// Returns whether it found any. One that forks meanwhile is missed, so callers repeat it.
bool signal_descendants(int number, const std::set<pid_t>& spared = {});

}  // namespace sandfork::exec
