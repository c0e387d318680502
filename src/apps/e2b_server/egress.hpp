#pragma once

#include <sandfork/network.hpp>

#include "apps/e2b_server/fields.hpp"

namespace sandfork::e2b_server {

/// Our policy for E2B's `allowOut` and `denyOut`, where what is allowed wins over what is denied.
NetworkPolicy to_policy(const Fields& network, bool has_internet);

}  // namespace sandfork::e2b_server
