// The options that describe a sandbox's network.
#pragma once

#include <optional>

#include <sandfork/network.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// `--network`, `--allow` and `--deny`.
Parameters policy_parameters();
/// Returns nothing if none of them is given.
std::optional<NetworkPolicy> policy_from(const Arguments& arguments);

/// The program turns it into the variable that means the same.
Parameter trust_host_ca_flag();

}  // namespace sandfork::cli
