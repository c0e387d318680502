#include "apps/e2b_server/network_policy.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>

#include <algorithm>
#include <functional>
#include <span>

#include "api/values/destination.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "base/errors.hpp"
#include "base/net/address.hpp"
#include "base/net/address_zone.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr std::size_t kMaxEntries = 256;

/// Returns whether `outer` holds every address of `inner`.
bool covers(const Subnet& outer, const Subnet& inner) {
  return outer.prefix_bits <= inner.prefix_bits && outer.contains(inner.first);
}

/// Adds the subnets that make up `whole` without `holes`.
// NOLINTNEXTLINE(misc-no-recursion): at most as deep as an address has bits.
void add_difference(const Subnet& whole, const std::vector<Subnet>& holes,
                    std::vector<std::string>& parts) {
  if (std::ranges::any_of(holes, [&](const Subnet& hole) { return covers(hole, whole); })) return;
  if (std::ranges::none_of(holes, [&](const Subnet& hole) { return covers(whole, hole); })) {
    parts.push_back(whole.text());
    return;
  }
  std::vector<std::uint8_t> upper(whole.first.bytes().begin(), whole.first.bytes().end());
  upper[whole.prefix_bits / 8] |= static_cast<std::uint8_t>(0x80U >> (whole.prefix_bits % 8));
  for (const IpAddress& first : {whole.first, IpAddress(upper)})
    add_difference({first, whole.prefix_bits + 1}, holes, parts);
}

std::vector<std::string> entries_of(const Fields& network, const std::string& name) {
  std::vector<std::string> entries = network.texts(name);
  if (entries.size() > kMaxEntries) reject(400, name + " can have at most 256 entries");
  for (const std::string& entry : entries) NetworkRule::parse(entry);
  return entries;
}

bool is_everything(const std::string& entry) { return entry == "0.0.0.0/0"; }

using enum NetworkRule::Kind;
using Entries = std::vector<std::string>;

/// The addresses to deny when a specific entry replaces a broad one, which would have left them
/// closed: `*` opens only the internet, and `*.NAME` opens no link-local address. Each value
/// includes those before it.
enum class Exclusion : std::uint8_t { none, link_local, all_but_internet, all_but_ipv4_internet };

/// The destinations that two entries both allow.
struct Overlap {
  NetworkRule rule;
  Exclusion exclusion = Exclusion::none;
};

std::string to_text(const NetworkRule& rule) {
  std::string host = rule.kind == below_name ? "*." + rule.name : rule.name;
  if (rule.kind == anything) host = "*";
  if (rule.kind == subnet) {
    const bool is_one_address = rule.subnet.prefix_bits == 8 * rule.subnet.first.bytes().size();
    host = is_one_address ? rule.subnet.first.text() : rule.subnet.text();
  }
  return rule.port ? host_in_url(host) + ":" + std::to_string(*rule.port) : host;
}

/// Returns whether `outer` names every host that `inner` does.
bool covers_hosts(const NetworkRule& outer, const NetworkRule& inner) {
  if (outer.kind == anything || inner.kind == anything) return outer.kind == anything;
  if (inner.kind == subnet) return outer.kind == subnet && covers(outer.subnet, inner.subnet);
  if (inner.kind == name) return outer.covers_name(inner.name);
  return outer.kind == below_name && (outer.name == inner.name || outer.covers_name(inner.name));
}

Entries closed_ranges(std::initializer_list<Zone> zones) {
  Entries entries;
  for (const Zone zone : zones) {
    for (const Subnet& range : ranges_of(zone)) entries.push_back(range.text());
  }
  return entries;
}

Entries ranges_outside_the_internet() {
  return closed_ranges({Zone::host, Zone::link_local, Zone::private_network, Zone::reserved});
}

bool is_outside_the_internet(const NetworkRule& rule) {
  return rule.kind == subnet &&
         std::ranges::any_of(ranges_outside_the_internet(), [&](const std::string& range) {
           return covers(Subnet::of(range), rule.subnet);
         });
}

std::optional<Overlap> overlap_of_hosts(const NetworkRule& asked, const NetworkRule& bound) {
  const bool asks_for_name = asked.kind == name || asked.kind == below_name;
  if (covers_hosts(asked, bound) ||
      (asked.is_catch_all() && bound.kind != anything && bound.kind != subnet))
    return Overlap{bound};
  if (asks_for_name && bound.kind == subnet && bound.is_catch_all()) {
    if (bound.subnet.first.family() != AF_INET) return std::nullopt;
    return Overlap{asked, Exclusion::all_but_ipv4_internet};
  }
  if (!covers_hosts(bound, asked)) return std::nullopt;
  if (bound.is_catch_all() && !asked.is_catch_all()) {
    if (is_outside_the_internet(asked)) return std::nullopt;
    return Overlap{asked, Exclusion::all_but_internet};
  }
  return Overlap{asked, asked.kind == name ? Exclusion::link_local : Exclusion::none};
}

std::vector<Overlap> overlaps_of(const std::string& entry, const std::vector<NetworkRule>& bound) {
  const NetworkRule asked = NetworkRule::parse(entry);
  std::vector<Overlap> parts;
  std::optional<Overlap> whole;
  for (const NetworkRule& each : bound) {
    auto overlap = overlap_of_hosts(asked, each);
    if (!overlap || (asked.port && !each.covers_port(*asked.port))) continue;
    overlap->rule.port = asked.port ? asked.port : each.port;
    parts.push_back(*overlap);
    const bool is_whole = !asked.is_catch_all() && to_text(overlap->rule) == to_text(asked);
    if (is_whole && (!whole || overlap->exclusion < whole->exclusion)) whole = overlap;
  }
  return whole ? std::vector{*whole} : parts;
}

/// Returns the addresses of this machine that are in the internet's ranges.
Entries public_addresses_of_host() {
  ifaddrs* first = nullptr;
  check(::getifaddrs(&first), "list this machine's addresses");
  const ScopeGuard release([&] { ::freeifaddrs(first); });
  Entries entries;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const int family = each->ifa_addr == nullptr ? AF_UNSPEC : each->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    const std::span bytes(reinterpret_cast<const std::byte*>(each->ifa_addr),
                          family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    const IpAddress address = SocketAddress(bytes).endpoint().address;
    if (zone_of(address) == Zone::internet) entries.push_back(address.text());
  }
  return entries;
}

void add_new(Entries& entries, const Entries& more) {
  for (const std::string& entry : more) {
    if (std::ranges::find(entries, entry) == entries.end()) entries.push_back(entry);
  }
}

void add_denials(Entries& deny, Exclusion exclusion) {
  if (exclusion == Exclusion::link_local) add_new(deny, closed_ranges({Zone::link_local}));
  if (exclusion >= Exclusion::all_but_internet) {
    add_new(deny, ranges_outside_the_internet());
    add_new(deny, public_addresses_of_host());
  }
  if (exclusion == Exclusion::all_but_ipv4_internet) add_new(deny, {"::/0"});
}

/// Returns a policy's `allow` entries, and `*` if its mode allows the internet.
Entries allowed_by(const NetworkPolicy& policy) {
  Entries entries = policy.allow;
  if (policy.mode == NetworkMode::allow_all) entries.emplace_back("*");
  return entries;
}

std::vector<NetworkRule> rules_of(const NetworkPolicy& bound) {
  std::vector<NetworkRule> rules;
  for (const std::string& entry : allowed_by(bound)) rules.push_back(NetworkRule::parse(entry));
  return rules;
}

/// A project that has only `deny` entries adds them to the default policy.
NetworkPolicy in_force(const NetworkPolicy& bound) {
  return bound.applied_to({NetworkMode::allow_all});
}

}  // namespace

NetworkPolicy to_policy(const Fields& network, bool has_internet) {
  network.require_unused({"rules", "egressProxy", "dnsServers", "httpsPorts"});
  if (network.flag("exposeLocalhostPorts") == false)
    reject_unsupported("exposeLocalhostPorts: false");
  const std::vector<std::string> allowed = entries_of(network, "allowOut");
  const std::vector<std::string> denied = entries_of(network, "denyOut");
  // As an `allow` entry, 0.0.0.0/0 would open private addresses too, so it becomes the mode.
  if (std::ranges::any_of(allowed, is_everything)) return {NetworkMode::allow_all};
  if (!has_internet || std::ranges::any_of(denied, is_everything))
    return {NetworkMode::deny_all, allowed};

  std::vector<Subnet> holes;
  for (const std::string& entry : allowed) {
    const auto subnet = Subnet::parse(entry);
    if (!subnet) reject(400, "allowOut has " + quote(entry) + ", so denyOut needs 0.0.0.0/0");
    holes.push_back(subnet->aligned());
  }
  NetworkPolicy policy{NetworkMode::allow_all};
  for (const std::string& entry : denied) {
    const auto subnet = Subnet::parse(entry);
    if (!subnet) reject(400, "denyOut takes only addresses and CIDRs, not " + quote(entry));
    add_difference(subnet->aligned(), holes, policy.deny);
  }
  return policy;
}

NetworkPolicy restricted(const NetworkPolicy& asked, const NetworkBound& bound) {
  if (!bound) return asked;
  NetworkPolicy widest = in_force(*bound);
  if (asked == widest || asked == NetworkPolicy{NetworkMode::allow_all}) return widest;
  const bool is_open = asked.mode == NetworkMode::allow_all && widest.mode == asked.mode;
  NetworkPolicy policy{is_open ? NetworkMode::allow_all : NetworkMode::deny_all};
  std::vector<NetworkRule> rules = rules_of(widest);
  if (is_open)
    std::erase_if(rules, std::mem_fn(&NetworkRule::is_catch_all));  // The mode covers them.

  Exclusion exclusion = Exclusion::none;
  for (const std::string& entry : allowed_by(asked)) {
    for (const Overlap& overlap : overlaps_of(entry, rules)) {
      add_new(policy.allow, {to_text(overlap.rule)});
      exclusion = std::max(exclusion, overlap.exclusion);
    }
  }
  if (!is_open && policy.allow.empty()) return policy;
  policy.deny = std::move(widest.deny);
  add_new(policy.deny, asked.deny);
  add_denials(policy.deny, exclusion);
  return policy;
}

NetworkBound combined(const NetworkBound& one, const NetworkBound& other) {
  return one ? restricted(in_force(*one), other) : other;
}

Json bound_to_json(const NetworkBound& bound) {
  if (!bound) return {};
  const NetworkPolicy policy = in_force(*bound);
  return Json::object(
      {{"mode", to_string(policy.mode)}, {"allow", policy.allow}, {"deny", policy.deny}});
}

NetworkBound bound_from_json(const Json& json) {
  if (json.is_null()) return std::nullopt;
  const bool is_open = json["mode"] == to_string(NetworkMode::allow_all);
  return NetworkPolicy{is_open ? NetworkMode::allow_all : NetworkMode::deny_all,
                       json["allow"].texts(), json["deny"].texts()};
}

void require_overlap(const NetworkPolicy& asked, const NetworkBound& bound) {
  if (!bound) return;
  const std::vector<NetworkRule> rules = rules_of(in_force(*bound));
  for (const std::string& entry : asked.allow) {
    if (overlaps_of(entry, rules).empty())
      reject(400, "allowOut has " + quote(entry) +
                      ", which the project's network policy does not allow; a client can only "
                      "narrow that policy");
  }
}

}  // namespace sandfork::e2b_server
