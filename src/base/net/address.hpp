// IP addresses, subnets and endpoints, as values that can be parsed, compared and printed.
#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace sandfork {

/// An IPv4 address and its IPv6 spelling, `::ffff:a.b.c.d`, are the same value.
class IpAddress {
 public:
  IpAddress() = default;
  /// Takes 4 bytes for IPv4, or 16 for IPv6.
  explicit IpAddress(std::span<const std::uint8_t> bytes);
  /// Accepts only the usual spellings: no octal, no short forms of IPv4, and no zone.
  static std::optional<IpAddress> parse(std::string_view text);
  /// Parses a text that is known to be valid, such as a literal.
  static IpAddress of(std::string_view text);
  static IpAddress loopback(int family);

  int family() const;
  /// Returns 4 bytes for IPv4, and 16 for IPv6.
  std::span<const std::uint8_t> bytes() const;
  std::string text() const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
};

struct Subnet {
  IpAddress first{};
  std::size_t prefix_bits = 0;

  /// Parses `ADDRESS/BITS`, or an address alone. It keeps any bits that lie past the prefix.
  static std::optional<Subnet> parse(std::string_view text);
  static Subnet of(std::string_view text);

  /// A subnet never contains an address of the other family.
  bool contains(const IpAddress& address) const;
  /// Returns the subnet with the bits past the prefix cleared.
  Subnet aligned() const;
  std::string text() const;
};

struct Endpoint {
  IpAddress address{};
  std::uint16_t port = 0;

  auto operator<=>(const Endpoint&) const = default;
};

/// An endpoint as the kernel takes and gives it.
struct SocketAddress {
  SocketAddress() = default;
  explicit SocketAddress(const Endpoint& endpoint);
  explicit SocketAddress(std::span<const std::byte> bytes);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  Endpoint endpoint() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

}  // namespace sandfork
