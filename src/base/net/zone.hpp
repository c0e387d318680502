// What kind of place an address is.
#pragma once

#include <cstdint>
#include <vector>

#include "base/net/address.hpp"

namespace sandfork {

enum class Zone : std::uint8_t {
  internet,
  /// RFC 1918, carrier-grade NAT and unique-local.
  private_network,
  /// Link-local, and where else clouds keep their metadata.
  link_local,
  /// This machine.
  host,
  /// Multicast, and what is assigned to nobody.
  reserved,
};

/// The IPv4 address that a NAT64 or 6to4 address leads to; any other address itself.
IpAddress final_address(const IpAddress& address);

/// The ranges that are listed as that zone. Those of `internet` hold the others too.
std::vector<Subnet> ranges_of(Zone zone);

/// From the address alone.
Zone zone_of(const IpAddress& address);
/// Also asks the kernel whether it is one of this machine's. Sends nothing.
Zone zone_from_here(const IpAddress& address);

}  // namespace sandfork
