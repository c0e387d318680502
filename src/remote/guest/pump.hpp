#pragma once

namespace sandfork::guest {

/// Copies stdin to the socket and the socket to stdout, until the socket has no more.
void pump_standard_streams(int socket);

}  // namespace sandfork::guest
