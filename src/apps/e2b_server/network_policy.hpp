// Converts E2B's network rules to a policy, and keeps it within the policy of the server's project.
#pragma once

#include <optional>

#include <sandfork/network.hpp>

#include "apps/e2b_server/fields.hpp"
#include "base/json/json.hpp"

namespace sandfork::e2b_server {

/// Converts E2B's `allowOut` and `denyOut`, in which an allow rule wins over a deny rule.
NetworkPolicy to_policy(const Fields& network, bool has_internet);

/// The widest policy that a sandbox may have. If it is unset, any policy will do.
using NetworkBound = std::optional<NetworkPolicy>;

/// Returns a policy that allows nothing that `bound` refuses, and otherwise follows `asked`. If
/// `asked` allows the whole internet, the private hosts that `bound` lists stay allowed too.
NetworkPolicy restricted(const NetworkPolicy& asked, const NetworkBound& bound);
/// Returns the bound that allows only what both bounds allow.
NetworkBound combined(const NetworkBound& one, const NetworkBound& other);

/// Bounds are stored in the server's records. An unset bound is null.
Json bound_to_json(const NetworkBound& bound);
NetworkBound bound_from_json(const Json& json);

/// Rejects a policy that has an `allow` entry of which `restricted` would leave nothing.
void require_overlap(const NetworkPolicy& asked, const NetworkBound& bound);

}  // namespace sandfork::e2b_server
