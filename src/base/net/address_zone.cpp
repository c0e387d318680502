#include "base/net/address_zone.hpp"

#include <linux/rtnetlink.h>

#include <cstring>
#include <utility>

#include "base/errors.hpp"
#include "base/net/netlink.hpp"

namespace sandfork {
namespace {

/// The first range that contains an address decides its zone.
std::vector<std::pair<Subnet, Zone>> make_ranges() {
  std::vector<std::pair<Subnet, Zone>> ranges;
  const auto add = [&](Zone zone, std::initializer_list<const char*> texts) {
    for (const char* text : texts) ranges.emplace_back(Subnet::of(text), zone);
  };
  add(Zone::host, {"127.0.0.0/8", "0.0.0.0/8", "::/127"});
  // The two link-local ranges come first, then Azure, Oracle, Alibaba, and AWS and Google on IPv6.
  add(Zone::link_local, {"169.254.0.0/16", "fe80::/10", "168.63.129.16", "192.0.0.0/24",
                         "100.100.100.200", "fd00:ec2::/32", "fd20:ce::254"});
  add(Zone::private_network, {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
                              "fc00::/7", "fec0::/10", "64:ff9b:1::/48"});
  add(Zone::reserved, {"224.0.0.0/3", "2001::/32"});  // A Teredo address hides an IPv4 one.
  add(Zone::internet, {"0.0.0.0/0", "2000::/3"});
  return ranges;
}

bool is_ours(const IpAddress& address) {
  rtmsg route{};
  route.rtm_family = static_cast<std::uint8_t>(address.family());
  route.rtm_dst_len = static_cast<std::uint8_t>(address.bytes().size() * 8);
  Netlink request(NETLINK_ROUTE);
  request.begin(RTM_GETROUTE, 0, route);
  request.put_bytes(RTA_DST, std::as_bytes(address.bytes()));
  const auto [error, payload] = request.send();
  // These errors mean no route, a prohibited route, a black hole, or no IPv6.
  for (const int nowhere : {ENETUNREACH, EHOSTUNREACH, EACCES, EINVAL, EOPNOTSUPP}) {
    if (error == nowhere) return false;
  }
  if (payload.size() < sizeof route) fail_errno("find the route to", address.text(), error);
  std::memcpy(&route, payload.data(), sizeof route);
  return route.rtm_type != RTN_UNICAST;
}

}  // namespace

IpAddress final_address(const IpAddress& address) {
  static const Subnet nat64 = Subnet::of("64:ff9b::/96");
  static const Subnet six_to_four = Subnet::of("2002::/16");
  if (nat64.contains(address)) return IpAddress(address.bytes().last(4));
  return six_to_four.contains(address) ? IpAddress(address.bytes().subspan(2, 4)) : address;
}

std::vector<Subnet> ranges_of(Zone zone) {
  std::vector<Subnet> subnets;
  for (const auto& [subnet, its_zone] : make_ranges()) {
    if (its_zone == zone) subnets.push_back(subnet);
  }
  return subnets;
}

Zone zone_of(const IpAddress& address) {
  static const auto ranges = make_ranges();
  const IpAddress meant = final_address(address);
  for (const auto& [subnet, zone] : ranges) {
    if (subnet.contains(meant)) return zone;
  }
  return Zone::reserved;
}

Zone zone_from_here(const IpAddress& address) {
  const Zone zone = zone_of(address);
  if (zone != Zone::internet && zone != Zone::private_network) return zone;
  const IpAddress meant = final_address(address);
  return is_ours(address) || (meant != address && is_ours(meant)) ? Zone::host : zone;
}

}  // namespace sandfork
