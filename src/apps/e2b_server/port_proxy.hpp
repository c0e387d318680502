#pragma once

#include <cstdint>
#include <string>

#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/leases.hpp"

namespace sandfork::e2b_server {

/// Passes a request on to a server in the sandbox, and its response back byte for byte, so the
/// connection can carry nothing after it. An upgrade, as to WebSocket, goes on both ways.
/// `stranger` is as `OwnPeers` gives it, for a client that must show the sandbox's token.
void proxy_to_port(Leases& leases, Exchange& exchange, const std::string& id, std::uint16_t port,
                   const std::optional<std::string>& stranger);

}  // namespace sandfork::e2b_server
