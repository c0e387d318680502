#include "local/relay/dns.hpp"

#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

constexpr std::uint16_t kServiceBinding = 64;
constexpr std::uint16_t kHttpsBinding = 65;
constexpr std::uint16_t kSecondsToLive = 60;
constexpr unsigned kIsResponse = 0x8000;
constexpr unsigned kOpcode = 0x7800;
constexpr unsigned kIsTruncated = 0x0200;
constexpr unsigned kRecursion = 0x0180;

constexpr std::size_t kQuestionCountAt = 4;
constexpr std::size_t kAnswerCountAt = 6;
constexpr std::size_t kOtherCountsAt = 8;

/// Reads the 16 bits at that offset, in network byte order.
std::uint16_t number_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint16_t>((static_cast<unsigned char>(bytes.at(at)) * 256U) +
                                    static_cast<unsigned char>(bytes.at(at + 1)));
}

/// Reads a name that may be compressed, and moves `at` past it.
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

/// Returns where the host name begins in a record of this type, if the record holds one.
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

std::string two_bytes(std::size_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

/// Builds a response. `outcome` is a response code or a header flag.
std::string respond(const Question& question, unsigned outcome,
                    const std::optional<IpAddress>& address = {}) {
  std::string message(question.bytes.substr(0, 2));
  message += two_bytes(kIsResponse | kRecursion | outcome) + two_bytes(1) +
             two_bytes(address ? 1 : 0) + two_bytes(0) + two_bytes(0);
  message += question.bytes.substr(NS_HFIXEDSZ);
  if (!address) return message;
  constexpr unsigned kNameOfQuestion = 0xC000U | NS_HFIXEDSZ;
  const auto bytes = address->bytes();
  message += two_bytes(kNameOfQuestion) + two_bytes(question.type) + two_bytes(ns_c_in) +
             two_bytes(0) + two_bytes(kSecondsToLive) + two_bytes(bytes.size());
  return message.append(bytes.begin(), bytes.end());
}

/// Whether the sandbox may reach a name, judging by its addresses.
struct Reachability {
  /// The name has an address that the sandbox may reach.
  bool is_open = false;
  /// This is set if the name has addresses, and all are in ranges closed to the sandbox.
  DenyReason deny_reason{};
};

Reachability reachability_of(const PolicyEnforcer& enforcer, const std::string& name,
                             const std::vector<IpAddress>& addresses) {
  const auto policy = enforcer.policy();
  DenyReason first;
  for (const IpAddress& address : addresses) {
    DenyReason deny_reason = policy->check_zone({name, address, zone_from_here(address)});
    if (!deny_reason) return {.is_open = true};
    if (!first) first = std::move(deny_reason);
  }
  return {.deny_reason = first};
}

/// A name such as `_ldap._tcp.HOST` is judged by its host.
Reachability reachability_of(PolicyEnforcer& enforcer, std::string name) {
  while (name.starts_with('_') && name.find('.') != std::string::npos)
    name.erase(0, name.find('.') + 1);
  return reachability_of(enforcer, name, enforcer.resolve(name).addresses);
}

std::string refuse(PolicyEnforcer& enforcer, const Question& question, const std::string& name,
                   const std::string& reason) {
  enforcer.record_refusal({"dns", name}, reason);
  return respond(question, ns_r_nxdomain);
}

std::string answer_with_fake_ip(PolicyEnforcer& enforcer, const Question& question,
                                const std::string& name) {
  const auto [addresses, has_failed] = enforcer.resolve(name);
  if (addresses.empty() && !enforcer.is_proxied(name))
    return respond(question, has_failed ? ns_r_servfail : ns_r_nxdomain);
  // Answering with a fake IP would tell the sandbox which private names exist.
  if (const auto deny_reason = reachability_of(enforcer, name, addresses).deny_reason)
    return refuse(enforcer, question, name, *deny_reason);
  // A fake IP of either family reaches all of the name's real addresses.
  const int family = question.type == ns_t_a ? AF_INET : AF_INET6;
  if (family == AF_INET6 && std::ranges::count(addresses, family, &IpAddress::family) == 0)
    return respond(question, ns_r_noerror);
  return respond(question, ns_r_noerror, enforcer.resolver().fake_ip(name, family));
}

struct HostAnswer {
  std::optional<DnsAnswer> records{};
  /// The response code to use when there are no records.
  unsigned outcome = ns_r_servfail;
  std::vector<std::string> search_domains{};
};

HostAnswer ask_host(const std::string& name, std::uint16_t type) {
  struct __res_state state{};
  if (::res_ninit(&state) != 0) return {};
  const ScopeGuard close([&] { ::res_nclose(&state); });
  HostAnswer answer;
  for (const char* domain : state.dnsrch) {
    if (domain == nullptr) break;
    if (const auto normal = normal_host_name(domain)) answer.search_domains.push_back(*normal);
  }
  std::string message(NS_MAXMSG, '\0');
  const int size = ::res_nquery(&state, name.c_str(), ns_c_in, type,
                                reinterpret_cast<unsigned char*>(message.data()), NS_MAXMSG);
  if (size >= NS_HFIXEDSZ && size <= NS_MAXMSG) {
    message.resize(static_cast<std::size_t>(size));
    answer.records = DnsAnswer::parse(message);
  } else if (state.res_h_errno == NO_DATA || state.res_h_errno == HOST_NOT_FOUND) {
    answer.outcome = state.res_h_errno == NO_DATA ? ns_r_noerror : ns_r_nxdomain;
  }
  return answer;
}

/// The host's name server also knows the host's private network. It does not say which records are
/// private, so we judge by the addresses of the names in them, and else by the domain.
DenyReason check_records(PolicyEnforcer& enforcer, const std::string& name,
                         const HostAnswer& answer) {
  constexpr std::size_t kMostTargets = 16;
  if (enforcer.policy()->lists_name(name)) return std::nullopt;
  const Reachability own = reachability_of(enforcer, name);
  if (own.deny_reason) return own.deny_reason;
  bool is_open = own.is_open;
  std::vector<std::string> targets =
      answer.records ? answer.records->targets : std::vector<std::string>();
  targets.resize(std::min(targets.size(), kMostTargets));
  for (const std::string& text : targets) {
    const auto target = normal_host_name(text);
    if (!target) continue;
    const Reachability reach = reachability_of(enforcer, *target);
    if (reach.deny_reason) return "its records lead to " + *target + ", and " + *reach.deny_reason;
    is_open = is_open || reach.is_open;
  }
  if (!is_open && is_in_private_domain(name, answer.search_domains))
    return "it is in a domain of the host's private network";
  return std::nullopt;
}

std::string answer_with_records(PolicyEnforcer& enforcer, const Question& question,
                                const std::string& name) {
  const auto address = address_of_reverse_name(name);
  if (address) {
    const Zone zone = zone_from_here(*address);
    // Programs often look up fake IPs and the sandbox's own address, so those are not recorded.
    if (const auto deny_reason = enforcer.policy()->check_zone({name, address, zone}))
      return FakeIpResolver::is_fake_ip(*address) ||
                     *address == network::own_address(address->family())
                 ? respond(question, ns_r_nxdomain)
                 : refuse(enforcer, question, name, *deny_reason);
  }
  HostAnswer answer = ask_host(name, question.type);
  if (const auto deny_reason = address ? std::nullopt : check_records(enforcer, name, answer))
    return refuse(enforcer, question, name, *deny_reason);
  if (!answer.records) return respond(question, answer.outcome);
  return answer.records->message.replace(0, 2, question.bytes.substr(0, 2));
}

std::string answer_question(PolicyEnforcer& enforcer, const Question& question) {
  const auto name = normal_host_name(question.name);
  if (!name) return respond(question, ns_r_nxdomain);
  if (const auto deny_reason = enforcer.policy()->check_lookup(*name))
    return refuse(enforcer, question, *name, *deny_reason);
  switch (question.type) {
    case ns_t_a:
    case ns_t_aaaa: return answer_with_fake_ip(enforcer, question, *name);
    // These types hold real addresses. SVCB and HTTPS also hold keys that encrypt the server name.
    case kServiceBinding:
    case kHttpsBinding:
    case ns_t_any:
    case ns_t_axfr:
    case ns_t_ixfr: return respond(question, ns_r_noerror);
    default: return answer_with_records(enforcer, question, *name);
  }
}

}  // namespace

std::optional<Question> Question::parse(std::string_view message) {
  if (message.size() <= NS_HFIXEDSZ || (number_at(message, 2) & (kIsResponse | kOpcode)) != 0 ||
      number_at(message, 4) != 1) {
    return std::nullopt;
  }
  std::size_t type_at = NS_HFIXEDSZ;
  const auto name = read_name(message, type_at);
  if (!name || type_at + NS_QFIXEDSZ > message.size()) return std::nullopt;
  return Question{*name, number_at(message, type_at), message.substr(0, type_at + NS_QFIXEDSZ)};
}

std::optional<std::string> answer_datagram(PolicyEnforcer& enforcer, std::string_view query) {
  const auto question = Question::parse(query);
  if (!question) return std::nullopt;
  const std::string message = answer_question(enforcer, *question);
  return message.size() <= NS_PACKETSZ ? message : respond(*question, kIsTruncated);
}

void serve_dns_stream(PolicyEnforcer& enforcer, const Fd& socket) {
  std::string unread;
  std::array<char, 1024> buffer{};
  while (wait_for(socket.get(), POLLIN, {.deadline = deadline_after(std::chrono::seconds(30))})) {
    const std::size_t count = read_some(socket.get(), buffer, "a DNS query");
    if (count == 0) return;
    unread.append(buffer.data(), count);
    while (unread.size() >= 2 && unread.size() >= 2U + number_at(unread, 0)) {
      const std::string query = unread.substr(2, number_at(unread, 0));
      unread.erase(0, 2 + query.size());
      const auto question = Question::parse(query);
      if (!question) return;
      const std::string message = answer_question(enforcer, *question);
      write_all(socket.get(), two_bytes(message.size()) + message, "a DNS answer");
    }
  }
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
