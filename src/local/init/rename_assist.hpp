// Rename assist, which runs inside the sandbox, in init. Overlayfs refuses to rename a directory
// that lies even partly in a read-only layer. So the seccomp filter holds up each rename and tells
// init, which rebuilds such a directory. The kernel then does the rename, with all its checks.
#pragma once

#include "base/sys/fd.hpp"
#include "exec/workers/file_worker.hpp"
#include "local/init/rebuild_directory.hpp"

namespace sandfork::init {

/// Sets the options of the seccomp listener that make each rename faster.
void tune_rename_listener(const Fd& listener);

/// Serves one rename. The listener must be readable.
void assist_rename(const Fd& listener, const exec::ReservedNames& reserved_names,
                   RebuildFreeze::Parts parts);

}  // namespace sandfork::init
