#pragma once

#include <vector>

#include "local/relay/broker.hpp"
#include "local/relay/workers.hpp"

namespace sandfork::relay {

/// Serves a client's routes at these doors until the client has had enough, and then resets their
/// connections. `headers` has `Broker::Entry::headers` for each.
void serve_loan(Channel& client, const std::vector<Fd>& doors, const std::vector<Env>& headers,
                Gate& gate, Observers& observers, Workers& workers);

}  // namespace sandfork::relay
