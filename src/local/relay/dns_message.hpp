// Reading what the host's name server answers, and names in DNS's own forms.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/net/address.hpp"

namespace sandfork::relay {

/// The 16 bits at that offset, in the network's byte order.
std::uint16_t number_at(std::string_view bytes, std::size_t at);

struct DnsAnswer {
  /// Returns nothing for a malformed message, and for one whose answer holds an address.
  static std::optional<DnsAnswer> parse(std::string_view message);

  /// Without its authority and additional sections, where servers volunteer real addresses.
  std::string message;
  /// The hosts that its records lead to.
  std::vector<std::string> targets;
};

/// The address that a normal name below `in-addr.arpa` or `ip6.arpa` stands for. For the name of a
/// whole range, that is its first address.
std::optional<IpAddress> address_of_reverse_name(std::string_view name);

/// Whether a normal name has a single label, is in a domain that only private networks use, or is
/// in one of `search_domains`.
bool is_in_private_domain(std::string_view name, std::span<const std::string> search_domains);

}  // namespace sandfork::relay
