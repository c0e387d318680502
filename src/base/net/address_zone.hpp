// Classifies IP addresses as public, private, link-local or this machine's, for network policies.
#pragma once

#include <cstdint>
#include <vector>

#include "base/net/address.hpp"

namespace sandfork {

enum class Zone : std::uint8_t {
  internet,
  /// The ranges of RFC 1918, carrier-grade NAT and unique-local addresses.
  private_network,
  /// Link-local addresses, and the others at which clouds serve their metadata.
  link_local,
  /// The addresses of this machine.
  host,
  /// Multicast and unassigned addresses.
  reserved,
};

/// Returns the IPv4 address that a NAT64 or 6to4 address leads to, and any other address unchanged.
IpAddress final_address(const IpAddress& address);

/// Returns the ranges that are listed for a zone. The ranges of `internet` contain the others too.
std::vector<Subnet> ranges_of(Zone zone);

/// Returns the zone from the address alone, without asking the kernel.
Zone zone_of(const IpAddress& address);
/// Returns the zone, and asks the kernel whether the address is this machine's. Sends no packet.
Zone zone_from_here(const IpAddress& address);

}  // namespace sandfork
