// Parses and combines network settings. The .cpp also defines the functions of the plain structs in
// `sandfork/network.hpp`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

namespace sandfork {

/// Combines two levels of settings, such as a project's (`below`) and an experiment's (`above`).
std::optional<NetworkPolicy> layered(const std::optional<NetworkPolicy>& below,
                                     const std::optional<NetworkPolicy>& above);

/// Returns the policy of a sandbox that inherits none. The result has a mode.
NetworkPolicy policy_or_default(const std::optional<NetworkPolicy>& given);

/// Adds a port, replacing any with the same number inside. `ports` stays sorted by that number.
std::vector<HostPort> with_host_port(std::vector<HostPort> ports, const HostPort& added);

/// How a secret or a route names a key: `VAR`, or `VAR:HEADER` if only that header may get it.
struct KeyName {
  std::string variable;
  std::string header;
};

KeyName parse_key_name(const std::string& text);
/// Parses `PORT` or `HOST:INSIDE`.
HostPort parse_host_port(const std::string& text);
/// Parses `VAR@URL` or `VAR:HEADER@URL`.
Secret parse_secret(const std::string& text);

}  // namespace sandfork
