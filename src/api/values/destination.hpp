// Parses the hosts, ports and URLs with which users name what a sandbox may reach. Parsing fails
// with `invalid_input`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/net/address.hpp"

namespace sandfork {

/// Returns a host name in lower case and without a final dot, or nothing if it is not a host name.
std::optional<std::string> normal_host_name(std::string_view text);

struct HostAndPort {
  /// The host, without the brackets of an IPv6 address.
  std::string_view host;
  /// What follows the colon, if there is one.
  std::optional<std::string_view> port;
};
/// Splits `HOST:PORT`. Text with several colons and no brackets is IPv6 without a port.
HostAndPort split_port(std::string_view text);

/// One entry of a `NetworkPolicy`.
struct NetworkRule {
  enum class Kind : std::uint8_t { anything, name, below_name, subnet };

  static NetworkRule parse(std::string_view entry);

  bool covers_port(std::uint16_t number) const { return !port || *port == number; }
  bool covers_name(std::string_view normal_name) const;
  bool covers_address(const IpAddress& address) const;
  /// Such a rule covers only the public internet, since users who write it do not mean their LAN.
  bool is_catch_all() const {
    return kind == Kind::anything || (kind == Kind::subnet && subnet.prefix_bits == 0);
  }

  Kind kind = Kind::anything;
  std::string name{};
  Subnet subnet{};
  std::optional<std::uint16_t> port{};
};

std::string without_query(const std::string& url);

/// The URL of a `Secret`.
struct BaseUrl {
  static BaseUrl parse(std::string_view url);

  /// Whether a request with this target is for the URL or something below it, however the server
  /// reads the path.
  bool covers(std::string_view target) const;

  bool is_tls = false;
  /// A name as `normal_host_name` returns it, or an address.
  std::string host{};
  std::uint16_t port = 0;
  /// The scheme, the host, and the port unless it is the scheme's default.
  std::string origin{};
  /// The path without a trailing slash, so it may be empty.
  std::string path{};
};

}  // namespace sandfork
