#include "api/values/network_values.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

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

KeyName parse_key_name(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

HostPort parse_host_port(const std::string& text) {
  const auto parts = split(text, ':');
  const bool has_shape = parts.size() == 1 || parts.size() == 2;
  const auto host = has_shape ? parse_number<std::uint16_t>(parts.front()) : std::nullopt;
  const auto inside = has_shape ? parse_number<std::uint16_t>(parts.back()) : std::nullopt;
  if (!host || !inside || *host == 0 || *inside == 0)
    fail_input(quote(text) + " is not a host port: give PORT or HOST:INSIDE, each from 1 to 65535");
  return HostPort::mapped(*host, *inside);
}

Secret parse_secret(const std::string& text) {
  const std::size_t at = text.find('@');
  // The message does not quote the text, which may hold the key.
  if (at == std::string::npos)
    fail_input("a secret is VAR@URL, such as API_KEY@https://api.example.com");
  auto [variable, header] = parse_key_name(text.substr(0, at));
  return {std::move(variable), text.substr(at + 1), std::move(header)};
}

}  // namespace sandfork
