#pragma once

#include <sandfork/network.hpp>

#include "base/json/json.hpp"

namespace sandfork::remote {

/// All three of Daytona's network settings, so that none is left from an earlier policy. Fails with
/// `unsupported` if they cannot say exactly that.
Json daytona_egress(const NetworkPolicy& policy);

}  // namespace sandfork::remote
