#include "base/net/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::array<std::uint8_t, 12> kIpv4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

template <class Value>
std::span<const std::uint8_t> bytes_of(const Value& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

}  // namespace

IpAddress::IpAddress(std::span<const std::uint8_t> bytes) {
  std::ranges::copy(kIpv4Prefix, bytes_.begin());
  std::ranges::copy(bytes, std::span(bytes_).last(bytes.size()).begin());
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (!is_alphanumeric(text, ".:")) return std::nullopt;  // A NUL would end the text early.
  const std::string ended(text);
  if (in_addr v4{}; ::inet_pton(AF_INET, ended.c_str(), &v4) == 1) return IpAddress(bytes_of(v4));
  if (in6_addr v6{}; ::inet_pton(AF_INET6, ended.c_str(), &v6) == 1) return IpAddress(bytes_of(v6));
  return std::nullopt;
}

IpAddress IpAddress::of(std::string_view text) { return Subnet::of(text).first; }

IpAddress IpAddress::loopback(int family) { return of(family == AF_INET ? "127.0.0.1" : "::1"); }

int IpAddress::family() const {
  return std::ranges::equal(kIpv4Prefix, std::span(bytes_).first(kIpv4Prefix.size())) ? AF_INET
                                                                                      : AF_INET6;
}

std::span<const std::uint8_t> IpAddress::bytes() const {
  return std::span(bytes_).subspan(family() == AF_INET ? kIpv4Prefix.size() : 0);
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(family(), bytes().data(), text.data(), text.size());
  return text.data();
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const auto parts = split(text, '/');
  const auto address = IpAddress::parse(parts[0]);
  if (!address || parts.size() > 2) return std::nullopt;
  const std::size_t all = address->bytes().size() * 8;
  const auto bits = parts.size() == 1 ? all : parse_number<std::size_t>(parts[1]);
  if (!bits || *bits > all) return std::nullopt;
  return Subnet{*address, *bits};
}

Subnet Subnet::of(std::string_view text) {
  return parse(text).value();  // NOLINT(*-unchecked-optional-access)
}

bool Subnet::contains(const IpAddress& address) const {
  return address.family() == first.family() &&
         Subnet{address, prefix_bits}.aligned().first == first;
}

Subnet Subnet::aligned() const {
  std::vector<std::uint8_t> bytes(first.bytes().begin(), first.bytes().end());
  std::size_t left = prefix_bits;
  for (std::uint8_t& byte : bytes) {
    const std::size_t kept = std::min<std::size_t>(left, 8);
    byte &= static_cast<std::uint8_t>(0xFF00U >> kept);
    left -= kept;
  }
  return {IpAddress(bytes), prefix_bits};
}

std::string Subnet::text() const { return first.text() + "/" + std::to_string(prefix_bits); }

SocketAddress::SocketAddress(const Endpoint& endpoint) {
  const auto bytes = endpoint.address.bytes();
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(endpoint.port), .sin_addr{}, .sin_zero{}};
  sockaddr_in6 v6{AF_INET6, htons(endpoint.port), 0, {}, 0};
  if (endpoint.address.family() == AF_INET) {
    std::memcpy(&v4.sin_addr, bytes.data(), bytes.size());
    *this = SocketAddress(std::as_bytes(std::span(&v4, 1)));
  } else {
    std::memcpy(&v6.sin6_addr, bytes.data(), bytes.size());
    *this = SocketAddress(std::as_bytes(std::span(&v6, 1)));
  }
}

SocketAddress::SocketAddress(std::span<const std::byte> bytes)
    : size(static_cast<socklen_t>(std::min(bytes.size(), sizeof storage))) {
  std::memcpy(&storage, bytes.data(), size);
}

Endpoint SocketAddress::endpoint() const {
  if (storage.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage, sizeof v4);
    return {IpAddress(bytes_of(v4.sin_addr)), ntohs(v4.sin_port)};
  }
  sockaddr_in6 v6{};
  std::memcpy(&v6, &storage, sizeof v6);
  return {IpAddress(bytes_of(v6.sin6_addr)), ntohs(v6.sin6_port)};
}

}  // namespace sandfork
