#include "local/relay/dns_message.hpp"

#include <arpa/nameser.h>
#include <resolv.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kQuestionCountAt = 4;
constexpr std::size_t kAnswerCountAt = 6;
constexpr std::size_t kOtherCountsAt = 8;

/// Moves `at` past the name.
std::optional<std::string> read_name(std::string_view message, std::size_t& at) {
  if (at >= message.size()) return std::nullopt;
  const auto* start = reinterpret_cast<const unsigned char*>(message.data());
  std::array<char, NS_MAXDNAME> name{};
  const int length =
      ::dn_expand(start, start + message.size(), start + at, name.data(), name.size());
  if (length < 0) return std::nullopt;
  at += static_cast<std::size_t>(length);
  return name.data();
}

/// Where the name of a host begins in a record of this type, if it holds one.
std::optional<std::size_t> offset_of_target(std::uint16_t type) {
  switch (type) {
    case ns_t_cname:
    case ns_t_dname:
    case ns_t_ns:
    case ns_t_ptr:
    case ns_t_soa: return 0;
    case ns_t_afsdb:
    case ns_t_kx:
    case ns_t_mx: return 2;
    case ns_t_srv: return 6;
    default: return std::nullopt;
  }
}

bool is_in(std::string_view name, const std::string& domain) {
  return name == domain || name.ends_with("." + domain);
}

}  // namespace

std::uint16_t number_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint16_t>((static_cast<unsigned char>(bytes.at(at)) * 256U) +
                                    static_cast<unsigned char>(bytes.at(at + 1)));
}

std::optional<DnsAnswer> DnsAnswer::parse(std::string_view message) {
  std::size_t at = NS_HFIXEDSZ;
  if (!read_name(message, at) || number_at(message, kQuestionCountAt) != 1) return std::nullopt;
  at += NS_QFIXEDSZ;
  DnsAnswer answer;
  for (std::uint16_t left = number_at(message, kAnswerCountAt); left > 0; --left) {
    if (!read_name(message, at) || at + NS_RRFIXEDSZ > message.size()) return std::nullopt;
    const std::uint16_t type = number_at(message, at);
    if (type == ns_t_a || type == ns_t_aaaa) return std::nullopt;
    const std::size_t data = at + NS_RRFIXEDSZ;
    at = data + number_at(message, data - 2);
    if (const auto offset = offset_of_target(type)) {
      std::size_t name_at = data + *offset;
      const auto target = read_name(message.substr(0, at), name_at);
      if (!target) return std::nullopt;
      answer.targets.push_back(*target);
    }
  }
  if (at > message.size()) return std::nullopt;
  // A compressed name points only to an earlier one, so what comes before the cut stays whole.
  answer.message = message.substr(0, at);
  answer.message.replace(kOtherCountsAt, 4, 4, '\0');
  return answer;
}

std::optional<IpAddress> address_of_reverse_name(std::string_view name) {
  const bool is_ipv4 = name.ends_with(".in-addr.arpa");
  if (!is_ipv4 && !name.ends_with(".ip6.arpa")) return std::nullopt;
  std::vector<std::string_view> labels = split(name, '.');
  labels.resize(labels.size() - 2);
  std::ranges::reverse(labels);
  // A label is a byte of an IPv4 address, or half a byte of an IPv6 one.
  const std::size_t per_byte = is_ipv4 ? 1 : 2;
  std::vector<std::uint8_t> bytes(is_ipv4 ? 4 : 16);
  for (std::size_t i = 0; i < std::min(labels.size(), bytes.size() * per_byte); ++i) {
    std::uint8_t value = 0;
    const auto [end, error] =
        std::from_chars(labels[i].begin(), labels[i].end(), value, is_ipv4 ? 10 : 16);
    if (error != std::errc() || end != labels[i].end()) break;
    bytes[i / per_byte] |= static_cast<std::uint8_t>(is_ipv4 || i % 2 == 1 ? value : value * 16U);
  }
  return IpAddress(bytes);
}

bool is_in_private_domain(std::string_view name, std::span<const std::string> search_domains) {
  static const std::array<std::string, 10> usual{"consul",      "corp",     "home", "home.arpa",
                                                 "internal",    "intranet", "lan",  "local",
                                                 "localdomain", "private"};
  const auto holds_it = [&](const std::string& domain) { return is_in(name, domain); };
  return name.find('.') == std::string_view::npos || std::ranges::any_of(usual, holds_it) ||
         std::ranges::any_of(search_domains, holds_it);
}

}  // namespace sandfork::relay
