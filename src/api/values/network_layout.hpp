// The addresses, ports and variables of a sandbox's network, as seen from inside. The addresses are
// reserved ones, so they hide no real host. Snapshots hold some of them, so they never change.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "base/net/address.hpp"

namespace sandfork::network {

/// This port, and the broker's ports after it, lie above the kernel's range of ephemeral ports.
inline constexpr std::uint16_t kTransparentProxyPort = 61000;

/// Whether the policy lets any traffic out, so that the transparent proxy and routes are needed.
bool is_open(const NetworkPolicy& policy);

/// Returns the source address of a sandbox's connections.
IpAddress own_address(int family);
Endpoint resolver();
/// Returns the range of fake IPs that the relay's DNS answers with. The last 24 bits number a name.
Subnet fake_ip_range(int family);

std::uint16_t broker_port(std::size_t secret_index);
std::string loopback_origin(std::uint16_t port);
/// Running sandboxes hold placeholders that end in this, so it must not change.
inline constexpr const char* kPlaceholderSuffix = "-stand-in";
std::string placeholder_for(const std::string& variable);
/// Returns the variables `VAR` and `VAR_URL` that a sandbox gets for each secret.
Env variables_for(const std::vector<Secret>& secrets);

}  // namespace sandfork::network
