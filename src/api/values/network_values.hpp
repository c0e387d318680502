// How network settings from several places combine.
#pragma once

#include <optional>
#include <vector>

#include <sandfork/network.hpp>

namespace sandfork {

/// What two layers of settings say together, such as a project's and an experiment's.
std::optional<NetworkPolicy> layered(const std::optional<NetworkPolicy>& below,
                                     const std::optional<NetworkPolicy>& above);

/// The policy of a sandbox that inherits none. The result has a mode.
NetworkPolicy policy_or_default(const std::optional<NetworkPolicy>& given);

/// Replaces any port that has the same number inside. `ports` stays sorted by that number.
std::vector<HostPort> with_host_port(std::vector<HostPort> ports, const HostPort& added);

}  // namespace sandfork
