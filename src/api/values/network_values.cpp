// The functions of the plain values in `sandfork/network.hpp`.
#include "api/values/network_values.hpp"

#include <algorithm>

namespace sandfork {
namespace {

NetworkMode effective_mode(const NetworkPolicy& policy) {
  const bool is_implied = policy.mode == NetworkMode::unspecified && !policy.only_adds_denies();
  return is_implied ? NetworkMode::deny_all : policy.mode;
}

}  // namespace

bool NetworkPolicy::only_adds_denies() const {
  return mode == NetworkMode::unspecified && allow.empty() && !deny.empty();
}

NetworkPolicy NetworkPolicy::applied_to(const NetworkPolicy& current) const {
  if (!only_adds_denies()) return {effective_mode(*this), allow, deny};
  NetworkPolicy result{effective_mode(current), current.allow, current.deny};
  for (const std::string& entry : deny) {
    if (std::ranges::count(result.deny, entry) == 0) result.deny.push_back(entry);
  }
  return result;
}

bool NetworkPolicy::operator==(const NetworkPolicy& other) const {
  return effective_mode(*this) == effective_mode(other) && allow == other.allow &&
         deny == other.deny;
}

std::optional<NetworkPolicy> layered(const std::optional<NetworkPolicy>& below,
                                     const std::optional<NetworkPolicy>& above) {
  if (below && above) return above->applied_to(*below);
  return above ? above : below;
}

NetworkPolicy policy_or_default(const std::optional<NetworkPolicy>& given) {
  const NetworkPolicy open{NetworkMode::allow_all};
  return given ? given->applied_to(open) : open;
}

HostPort HostPort::mapped(std::uint16_t host, std::uint16_t inside) {
  HostPort port(host);
  port.inside = inside;
  return port;
}

std::vector<HostPort> with_host_port(std::vector<HostPort> ports, const HostPort& added) {
  std::erase_if(ports, [&](const HostPort& port) { return port.inside == added.inside; });
  ports.insert(std::ranges::upper_bound(ports, added.inside, {}, &HostPort::inside), added);
  return ports;
}

std::string to_string(const HostPort& port) {
  return std::to_string(port.host) +
         (port.inside == port.host ? "" : ":" + std::to_string(port.inside));
}

std::string to_string(const Secret& secret) {
  return secret.variable + (secret.header.empty() ? "" : ":" + secret.header) + "@" + secret.url;
}

}  // namespace sandfork
