// How users name what a sandbox may reach. Parsing fails with `invalid_input`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/net/address.hpp"

namespace sandfork {

/// In lower case and without a last dot. Returns nothing for what is not a host's name.
std::optional<std::string> normal_host_name(std::string_view text);

struct HostAndPort {
  /// Without brackets.
  std::string_view host;
  /// What follows the colon, if there is one.
  std::optional<std::string_view> port;
};
/// Takes text with several colons and no brackets for IPv6 without a port.
HostAndPort split_port(std::string_view text);

/// One entry of a `NetworkPolicy`.
struct Rule {
  enum class Kind : std::uint8_t { anything, name, below_name, subnet };

  static Rule parse(std::string_view entry);

  bool covers_port(std::uint16_t number) const { return !port || *port == number; }
  bool covers_name(std::string_view normal_name) const;
  bool covers_address(const IpAddress& address) const;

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
  /// A normal name, or an address.
  std::string host{};
  std::uint16_t port = 0;
  /// The scheme, the host, and the port unless it is the scheme's own.
  std::string origin{};
  /// Without a slash at the end, so it may be empty.
  std::string path{};
};

}  // namespace sandfork
