// Carrying a sandbox's TCP connections.
#pragma once

#include "base/fd.hpp"
#include "relay/forwarder.hpp"
#include "relay/gate.hpp"

namespace sandfork::relay {

/// For one that the trap caught.
void carry_connection(Gate& gate, Forwarder& forwarder, const Fd& client);

/// To a port on the loopback of the calling thread's namespace.
void carry_to_loopback(const Fd& client, std::uint16_t port);

}  // namespace sandfork::relay
