// The sandbox's DNS server. It answers address queries with fake IPs, passes other queries to the
// host's name server, and hides the records of the host's private network.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/net/address.hpp"
#include "base/sys/fd.hpp"
#include "local/relay/policy_enforcer.hpp"

namespace sandfork::relay {

struct Question {
  /// Returns nothing unless the message is a query with one question.
  static std::optional<Question> parse(std::string_view message);

  /// The name in DNS's text form, with unusual bytes escaped.
  std::string name;
  std::uint16_t type = 0;
  /// The bytes of the message's header and question.
  std::string_view bytes;
};

/// Answers a query that came over UDP. Returns nothing for a malformed one.
std::optional<std::string> answer_datagram(PolicyEnforcer& enforcer, std::string_view query);
void serve_dns_stream(PolicyEnforcer& enforcer, const Fd& socket);

struct DnsAnswer {
  /// Returns nothing for a malformed message, and for one whose answer holds an address.
  static std::optional<DnsAnswer> parse(std::string_view message);

  /// The message without its authority and additional sections, which may hold real addresses.
  std::string message;
  /// The hosts that the answer's records point to.
  std::vector<std::string> targets;
};

/// Returns the address in a normalised name below `in-addr.arpa` or `ip6.arpa`. For the name of a
/// whole range, it returns the range's first address.
std::optional<IpAddress> address_of_reverse_name(std::string_view name);

/// Whether a normalised name has a single label, is in a domain that only private networks use, or
/// is in one of `search_domains`.
bool is_in_private_domain(std::string_view name, std::span<const std::string> search_domains);

}  // namespace sandfork::relay
