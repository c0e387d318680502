// Keeps a client's network policy within that of the server's project.
#pragma once

#include <optional>

#include <sandfork/network.hpp>

#include "base/json/json.hpp"
#include "base/net/address.hpp"

namespace sandfork::e2b_server {

/// Whether `outer` holds every address of `inner`.
inline bool covers(const Subnet& outer, const Subnet& inner) {
  return outer.prefix_bits <= inner.prefix_bits && outer.contains(inner.first);
}

/// The widest policy that a sandbox may have. If it is unset, any policy will do.
using NetworkBound = std::optional<NetworkPolicy>;

/// A policy that allows nothing that `bound` refuses, and otherwise follows `asked`. If `asked`
/// allows the whole internet, the private hosts that `bound` lists stay allowed too.
NetworkPolicy narrowed(const NetworkPolicy& asked, const NetworkBound& bound);
/// The bound that stands for both.
NetworkBound combined(const NetworkBound& one, const NetworkBound& other);

/// For records. An unset bound is null.
Json bound_to_json(const NetworkBound& bound);
NetworkBound bound_from_json(const Json& json);

/// Rejects a policy with an `allow` entry of which `narrowed` would leave nothing.
void require_overlap(const NetworkPolicy& asked, const NetworkBound& bound);

}  // namespace sandfork::e2b_server
