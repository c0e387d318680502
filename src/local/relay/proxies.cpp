#include "local/relay/proxies.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::relay {

Proxies::Proxies(const network::HostSide& host)
    : https_proxy_(host.https_proxy), http_proxy_(host.http_proxy) {
  // A proxy's loopback is not ours.
  const std::string entries = replace_all(host.no_proxy, " ", ",") + ",localhost,127.0.0.0/8,::1";
  for (std::string_view entry : split(entries, ',')) {
    if (entry.starts_with("*.")) entry.remove_prefix(1);
    if (entry.starts_with('.')) entry.remove_prefix(1);
    // NO_PROXY has no standard, and every program skips the entries that it does not know.
    best_effort([&] {
      Rule rule = direct_.emplace_back(Rule::parse(entry));
      if (rule.kind != Rule::Kind::name) return;
      rule.kind = Rule::Kind::below_name;
      direct_.push_back(std::move(rule));
    });
  }
}

bool Proxies::is_direct(const std::string& host, std::uint16_t port) const {
  const auto address = IpAddress::parse(host);
  return std::ranges::any_of(direct_, [&](const Rule& rule) {
    return rule.covers_port(port) &&
           (address ? rule.covers_address(*address) : rule.covers_name(host));
  });
}

std::string Proxies::for_plain_http(const std::string& host, std::uint16_t port) const {
  return http_proxy_.empty() || is_direct(host, port) ? "" : http_proxy_;
}

std::string Proxies::for_tunnel(const std::string& host, std::uint16_t port) const {
  return https_proxy_.empty() || is_direct(host, port) ? "" : https_proxy_;
}

}  // namespace sandfork::relay
