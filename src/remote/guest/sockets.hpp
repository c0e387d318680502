// The guest's Unix socket, and copying between a socket and stdio. The socket has an abstract name
// so that no snapshot holds it. Such a name has no permissions, so each side checks its peer.
#pragma once

#include <sys/types.h>

#include "base/sys/fd.hpp"

namespace sandfork::guest {

/// Returns no descriptor if another guest listens.
Fd listen_as_guest();
/// Accepts the next client that is root or `login`. Returns no descriptor if none is waiting.
Fd accept_client(const Fd& listener, uid_t login);
/// Returns no descriptor if nobody listens.
Fd connect_to_guest();

/// Copies stdin to the socket and the socket to stdout, until the socket has no more.
void copy_stdio(int socket);

}  // namespace sandfork::guest
