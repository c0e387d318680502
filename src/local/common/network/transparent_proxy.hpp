// How a sandbox's traffic is caught. Its namespace has no device but loopback, so nothing can leave
// it. Default routes lead all packets onto loopback, and there TPROXY hands them to our sockets
// with their destination intact. That needs neither NAT nor connection tracking.
//
// All of this acts on the namespace of the calling thread.
#pragma once

#include <vector>

namespace sandfork::network {

/// Returns the address families that it catches: IPv6 only if the kernel has that. Can be repeated.
std::vector<int> install_trap();

/// Without the routes, a program is told at once that the network is unreachable.
void set_routes(const std::vector<int>& families, bool are_wanted);

}  // namespace sandfork::network
