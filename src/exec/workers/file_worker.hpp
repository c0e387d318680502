#pragma once

#include <string>

#include "base/ipc/channel.hpp"
#include "exec/workers/own_names.hpp"

namespace sandfork::exec {

/// Serves one `FileRequest`, up to but not including its last `Done`. It runs inside the sandbox,
/// so the kernel resolves every path there. What it creates belongs to `sandbox_user`, and
/// each file has the name `temporary` until it is complete.
void serve_file_request(Channel& client, const std::string& sandbox_user, const OwnNames& own_names,
                        const std::string& temporary);

}  // namespace sandfork::exec
