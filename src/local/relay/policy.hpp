// What a `NetworkPolicy` says about a destination. It touches nothing outside itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "api/values/destination.hpp"
#include "base/net/zone.hpp"

namespace sandfork::relay {

struct Destination {
  /// Empty if the program gave an address.
  std::string name{};
  /// Unset if only a proxy can resolve the name.
  std::optional<IpAddress> address{};
  Zone zone = Zone::internet;
  std::uint16_t port = 0;
};

/// Why something is refused; nothing if it is not.
using Objection = std::optional<std::string>;

class Policy {
 public:
  explicit Policy(const NetworkPolicy& policy);

  /// A lookup carries the name to its owner's servers, so it is a way out too.
  Objection to_lookup(const std::string& name) const;
  Objection to_connection(const Destination& destination) const;

  /// Why the sandbox may reach no port of this address, so that DNS is not to tell of it. The
  /// destination's port is ignored, and so are the denies.
  Objection to_zone(const Destination& destination) const;
  /// Whether an entry other than a catch-all allows this name.
  bool lists_name(const std::string& name) const;

  /// Whether an entry lets this name through, so that a connection must be for that site alone.
  bool pins_site(const Destination& destination) const;
  /// For the TLS server name or `Host`, without a port, on a connection that was allowed.
  Objection to_site(const Destination& destination, std::string_view site) const;

 private:
  struct Entry {
    Rule rule;
    std::string text;
  };

  Objection denial(const Destination& destination) const;

  bool allows_the_rest_;
  std::vector<Entry> allow_;
  std::vector<Entry> deny_;
};

}  // namespace sandfork::relay
