// Redirects a sandbox's traffic to the relay's listeners. The sandbox's network namespace has no
// device but loopback, so no packet can leave it. Default routes lead all packets onto loopback,
// where an nftables TPROXY rule hands them to the listeners with their destination intact, without
// NAT or connection tracking. Both functions act on the calling thread's namespace.
#pragma once

#include <vector>

namespace sandfork::network {

/// Adds the rules, and returns the address families that they cover. It is safe to repeat.
std::vector<int> install_transparent_proxy();

/// Adds or removes the default routes. Without them, a connection fails at once as unreachable.
void set_routes(const std::vector<int>& families, bool are_wanted);

}  // namespace sandfork::network
