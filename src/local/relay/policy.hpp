// Decides whether a `NetworkPolicy` allows a lookup, a connection or a server name. These are pure
// functions, which the policy enforcer applies to traffic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "api/values/destination.hpp"
#include "base/net/address_zone.hpp"

namespace sandfork::relay {

struct Destination {
  /// The name is empty if the program gave an address.
  std::string name{};
  /// The address is unset if only a proxy can resolve the name.
  std::optional<IpAddress> address{};
  Zone zone = Zone::internet;
  std::uint16_t port = 0;
};

/// The reason for a refusal, or nothing if the request is allowed.
using DenyReason = std::optional<std::string>;

class Policy {
 public:
  explicit Policy(const NetworkPolicy& policy);

  /// Lookups are checked too, because one carries its name out to the domain's servers.
  DenyReason check_lookup(const std::string& name) const;
  DenyReason check_connection(const Destination& destination) const;

  /// Returns a reason if the sandbox may reach no port of this address, in which case DNS must not
  /// reveal it. The destination's port and name are not checked against the deny list.
  DenyReason check_zone(const Destination& destination) const;
  /// Whether an entry other than a catch-all allows this name.
  bool lists_name(const std::string& name) const;

  /// Whether the destination is allowed only by name, so that no other server name may be used.
  bool pins_server_name(const Destination& destination) const;
  /// Checks the TLS server name or `Host`, without a port, on a connection that was allowed.
  DenyReason check_server_name(const Destination& destination, std::string_view server_name) const;

 private:
  struct Entry {
    NetworkRule rule;
    std::string text;
  };

  DenyReason denial(const Destination& destination) const;

  bool allows_the_rest_;
  std::vector<Entry> allow_;
  std::vector<Entry> deny_;
};

}  // namespace sandfork::relay
