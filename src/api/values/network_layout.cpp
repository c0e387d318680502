#include "api/values/network_layout.hpp"

#include "api/values/destination.hpp"

namespace sandfork::network {

bool is_open(const NetworkPolicy& policy) {
  return policy.mode == NetworkMode::allow_all || !policy.allow.empty();
}

IpAddress own_address(int family) {
  return IpAddress::of(family == AF_INET ? "240.0.0.2" : "fd73:616e:6466::2");
}

Endpoint resolver() { return {IpAddress::of("240.0.0.53"), 53}; }

Subnet fake_ip_range(int family) {
  return Subnet::of(family == AF_INET ? "241.0.0.0/8" : "fd73:616e:6466:1::/104");
}

std::uint16_t broker_port(std::size_t secret_index) {
  return static_cast<std::uint16_t>(kTransparentProxyPort + 1 + secret_index);
}

std::string loopback_origin(std::uint16_t port) {
  return "http://127.0.0.1:" + std::to_string(port);
}

// A placeholder need not be hard to guess, since only its own sandbox can reach the broker.
std::string placeholder_for(const std::string& variable) {
  return "sandfork-" + variable + kPlaceholderSuffix;
}

Env variables_for(const std::vector<Secret>& secrets) {
  Env env;
  for (std::size_t i = 0; i < secrets.size(); ++i) {
    env[secrets[i].variable] = placeholder_for(secrets[i].variable);
    env[secrets[i].variable + "_URL"] =
        loopback_origin(broker_port(i)) + BaseUrl::parse(secrets[i].url).path;
  }
  return env;
}

}  // namespace sandfork::network
