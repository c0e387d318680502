// The seccomp filter holds up each rename in the sandbox and tells init, which rebuilds the
// directory if overlayfs would refuse to move it. The kernel then does the rename itself, with all
// its checks.
#pragma once

#include "base/sys/fd.hpp"
#include "exec/workers/own_names.hpp"
#include "local/init/standstill.hpp"

namespace sandfork::init {

/// Readies the filter's listener.
void tune_rename_listener(const Fd& listener);

/// Serves one rename. The listener must be readable.
void assist_rename(const Fd& listener, const exec::OwnNames& own_names, Standstill::Parts parts);

}  // namespace sandfork::init
