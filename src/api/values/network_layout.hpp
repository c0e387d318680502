// The addresses, ports and variables that a sandbox's network has inside.
//
// The addresses are reserved ones, so they hide no host that a user could want. Snapshots hold some
// of them, so they never change.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "base/net/address.hpp"

namespace sandfork::network {

/// This one and the broker's lie above the ports that the kernel hands out.
inline constexpr std::uint16_t kTrapPort = 61000;

/// Whether anything may leave, so that there are a trap and routes.
bool is_open(const NetworkPolicy& policy);

/// The source of a sandbox's connections.
IpAddress own_address(int family);
Endpoint resolver();
/// What our DNS answers from. The last 24 bits stand for the name.
Subnet stand_in_range(int family);

std::uint16_t broker_port(std::size_t secret_index);
std::string loopback_origin(std::uint16_t port);
std::string stand_in_for(const std::string& variable);
/// `VAR` and `VAR_URL` for each.
Env variables_for(const std::vector<Secret>& secrets);

}  // namespace sandfork::network
