#pragma once

#include "base/ipc/channel.hpp"
#include "exec/workers/own_names.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

/// Says `Done` once it is watching, then sends `FileEvents` until the client hangs up.
void watch_files(Channel& client, const FileRequest& request, const OwnNames& own_names);

}  // namespace sandfork::exec
