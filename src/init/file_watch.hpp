#pragma once

#include "base/channel.hpp"
#include "init/own_names.hpp"
#include "init/protocol.hpp"

namespace sandfork::init {

/// Says `Done` once it is watching, then sends `FileEvents` until the client hangs up.
void watch_files(Channel& client, const FileRequest& request, const OwnNames& own_names);

}  // namespace sandfork::init
