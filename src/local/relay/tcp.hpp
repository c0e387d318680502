// Carries a sandbox's TCP connections: it connects to the destination, and copies bytes both ways.
#pragma once

#include "base/sys/fd.hpp"
#include "local/relay/http_forwarder.hpp"
#include "local/relay/policy_enforcer.hpp"
#include "local/relay/thread_pool.hpp"

namespace sandfork::relay {

/// Carries a connection that the transparent proxy caught. `pool` is the calling thread's.
void carry_connection(PolicyEnforcer& enforcer, HttpForwarder& forwarder, const Fd& client,
                      const ThreadPool& pool);

/// Carries a connection to a port on the loopback of the calling thread's namespace.
void carry_to_loopback(const Fd& client, std::uint16_t port, const ThreadPool& pool);

}  // namespace sandfork::relay
