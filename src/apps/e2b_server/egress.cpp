#include "apps/e2b_server/egress.hpp"

#include <algorithm>

#include "api/values/destination.hpp"
#include "apps/e2b_server/narrowing.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr std::size_t kMaxEntries = 256;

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
  for (const std::string& entry : entries) Rule::parse(entry);
  return entries;
}

bool is_everything(const std::string& entry) { return entry == "0.0.0.0/0"; }

}  // namespace

NetworkPolicy to_policy(const Fields& network, bool has_internet) {
  network.require_unused({"rules", "egressProxy", "dnsServers", "httpsPorts"});
  if (network.flag("exposeLocalhostPorts") == false)
    reject_unsupported("exposeLocalhostPorts: false");
  const std::vector<std::string> allowed = entries_of(network, "allowOut");
  const std::vector<std::string> denied = entries_of(network, "denyOut");
  // As an entry of ours, that would open private addresses too.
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

}  // namespace sandfork::e2b_server
