#pragma once

#include <string>
#include <vector>

#include "api/values/destination.hpp"
#include "local/common/network/host_side.hpp"

namespace sandfork::relay {

/// The host's proxy variables. An empty URL stands for a direct connection.
class Proxies {
 public:
  explicit Proxies(const network::HostSide& host);

  /// For a request in plain HTTP, which proxies take as it is.
  std::string for_plain_http(const std::string& host, std::uint16_t port) const;
  /// For anything else, which goes through a tunnel.
  std::string for_tunnel(const std::string& host, std::uint16_t port) const;
  /// Whether `NO_PROXY` has this name or address.
  bool is_direct(const std::string& host, std::uint16_t port) const;

 private:
  std::string https_proxy_;
  std::string http_proxy_;
  std::vector<Rule> direct_;
};

}  // namespace sandfork::relay
