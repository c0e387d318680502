#include "local/relay/policy.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

using enum NetworkRule::Kind;

constexpr const char* kUnlisted = "not on the allow list";

bool is_of_names(const NetworkRule& rule) { return rule.kind == name || rule.kind == below_name; }

bool covers(const NetworkRule& rule, const Destination& to) {
  if (!rule.covers_port(to.port)) return false;
  return (!to.name.empty() && rule.covers_name(to.name)) ||
         (to.address &&
          (rule.covers_address(*to.address) || rule.covers_address(final_address(*to.address))));
}

bool opens(const NetworkRule& rule, Zone zone) {
  if (rule.is_catch_all()) return zone == Zone::internet;
  // Strangers can often add a name below a domain, and would point it at the metadata service.
  return rule.kind != below_name || zone != Zone::link_local;
}

std::string describe(Zone zone) {
  switch (zone) {
    case Zone::private_network: return "a private address";
    case Zone::link_local: return "a link-local or metadata address";
    case Zone::host: return "an address of the host";
    default: return "a reserved address";
  }
}

}  // namespace

Policy::Policy(const NetworkPolicy& policy)
    : allows_the_rest_(policy.mode == NetworkMode::allow_all) {
  for (const std::string& text : policy.allow) allow_.push_back({NetworkRule::parse(text), text});
  for (const std::string& text : policy.deny) deny_.push_back({NetworkRule::parse(text), text});
}

DenyReason Policy::denial(const Destination& destination) const {
  for (const auto& [rule, text] : deny_) {
    if (covers(rule, destination)) return "denied by " + text;
  }
  return std::nullopt;
}

DenyReason Policy::check_lookup(const std::string& name) const {
  if (auto denied = denial({.name = name})) return denied;  // No entry names the port 0.
  const auto lists_it = [&](const Entry& entry) {
    return entry.rule.is_catch_all() || entry.rule.covers_name(name);
  };
  if (allows_the_rest_ || std::ranges::any_of(allow_, lists_it)) return std::nullopt;
  return kUnlisted;
}

DenyReason Policy::check_connection(const Destination& destination) const {
  if (auto denied = denial(destination)) return denied;
  bool is_listed = allows_the_rest_;
  for (const auto& [rule, text] : allow_) {
    const bool takes_any = !destination.address && rule.is_catch_all();
    if (!covers(rule, destination) && !(takes_any && rule.covers_port(destination.port))) continue;
    if (opens(rule, destination.zone)) return std::nullopt;
    is_listed = true;
  }
  if (!is_listed) return kUnlisted;
  if (destination.zone == Zone::internet || !destination.address) return std::nullopt;
  return destination.address->text() + " is " + describe(destination.zone);
}

DenyReason Policy::check_zone(const Destination& destination) const {
  if (destination.zone == Zone::internet || !destination.address) return std::nullopt;
  if (auto denied = denial({.address = destination.address})) return denied;
  const auto opens_it = [&](const Entry& entry) {
    Destination at_its_port = destination;
    at_its_port.port = entry.rule.port.value_or(0);
    return covers(entry.rule, at_its_port) && opens(entry.rule, destination.zone);
  };
  if (std::ranges::any_of(allow_, opens_it)) return std::nullopt;
  return destination.address->text() + " is " + describe(destination.zone);
}

bool Policy::lists_name(const std::string& name) const {
  return std::ranges::any_of(allow_, [&](const Entry& entry) {
    return is_of_names(entry.rule) && entry.rule.covers_name(name);
  });
}

bool Policy::pins_server_name(const Destination& destination) const {
  // If the address is allowed by itself, every server name at that address is allowed too.
  if (destination.address &&
      !check_connection({"", destination.address, destination.zone, destination.port}))
    return false;
  return std::ranges::any_of(allow_, [&](const Entry& entry) {
    return is_of_names(entry.rule) && covers(entry.rule, destination);
  });
}

DenyReason Policy::check_server_name(const Destination& destination,
                                     std::string_view server_name) const {
  const std::string normal = normal_host_name(server_name).value_or("");
  if (normal != destination.name && pins_server_name(destination))
    return "it asked for another server name, " + quote(server_name);
  return denial({.name = normal, .port = destination.port});
}

}  // namespace sandfork::relay
