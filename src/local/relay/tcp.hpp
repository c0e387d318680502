// Carrying a sandbox's TCP connections.
#pragma once

#include "base/sys/fd.hpp"
#include "local/relay/forwarder.hpp"
#include "local/relay/gate.hpp"
#include "local/relay/workers.hpp"

namespace sandfork::relay {

/// For one that the trap caught. `pool` is the one that the calling thread belongs to.
void carry_connection(Gate& gate, Forwarder& forwarder, const Fd& client, const Workers& pool);

/// To a port on the loopback of the calling thread's namespace.
void carry_to_loopback(const Fd& client, std::uint16_t port, const Workers& pool);

}  // namespace sandfork::relay
