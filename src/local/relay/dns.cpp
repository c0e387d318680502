#include "local/relay/dns.hpp"

#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>

#include <algorithm>
#include <array>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "local/relay/dns_message.hpp"

namespace sandfork::relay {
namespace {

constexpr std::uint16_t kServiceBinding = 64;
constexpr std::uint16_t kHttpsBinding = 65;
constexpr std::uint16_t kSecondsToLive = 60;
constexpr unsigned kIsResponse = 0x8000;
constexpr unsigned kOpcode = 0x7800;
constexpr unsigned kIsTruncated = 0x0200;
constexpr unsigned kRecursion = 0x0180;

std::string two_bytes(std::size_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

/// `outcome` is a response code, or a flag.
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

/// What the addresses of a name say about it.
struct Standing {
  /// It has an address that the sandbox may reach.
  bool is_open = false;
  /// Set if it has addresses, and all are in ranges that are closed to the sandbox.
  Objection objection{};
};

Standing standing_of(const Gate& gate, const std::string& name,
                     const std::vector<IpAddress>& addresses) {
  const auto policy = gate.policy();
  Objection first;
  for (const IpAddress& address : addresses) {
    Objection objection = policy->to_zone({name, address, zone_from_here(address)});
    if (!objection) return {.is_open = true};
    if (!first) first = std::move(objection);
  }
  return {.objection = first};
}

/// A name such as `_ldap._tcp.HOST` is judged by its host.
Standing standing_of(Gate& gate, std::string name) {
  while (name.starts_with('_') && name.find('.') != std::string::npos)
    name.erase(0, name.find('.') + 1);
  return standing_of(gate, name, gate.resolve(name).addresses);
}

std::string refuse(Gate& gate, const Question& question, const std::string& name,
                   const std::string& reason) {
  gate.note_refusal({"dns", name}, reason);
  return respond(question, ns_r_nxdomain);
}

std::string answer_with_stand_in(Gate& gate, const Question& question, const std::string& name) {
  const auto [addresses, has_failed] = gate.resolve(name);
  if (addresses.empty() && !gate.is_proxied(name))
    return respond(question, has_failed ? ns_r_servfail : ns_r_nxdomain);
  // A stand-in would tell the sandbox which private names exist.
  if (const auto objection = standing_of(gate, name, addresses).objection)
    return refuse(gate, question, name, *objection);
  // Either stand-in reaches the name by any of its addresses.
  const int family = question.type == ns_t_a ? AF_INET : AF_INET6;
  if (family == AF_INET6 && std::ranges::count(addresses, family, &IpAddress::family) == 0)
    return respond(question, ns_r_noerror);
  return respond(question, ns_r_noerror, gate.names().stand_in(name, family));
}

struct HostAnswer {
  std::optional<DnsAnswer> records{};
  /// For when there are no records.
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
Objection objection_to_records(Gate& gate, const std::string& name, const HostAnswer& answer) {
  constexpr std::size_t kMostTargets = 16;
  if (gate.policy()->lists_name(name)) return std::nullopt;
  const Standing own = standing_of(gate, name);
  if (own.objection) return own.objection;
  bool is_open = own.is_open;
  std::vector<std::string> targets =
      answer.records ? answer.records->targets : std::vector<std::string>();
  targets.resize(std::min(targets.size(), kMostTargets));
  for (const std::string& text : targets) {
    const auto target = normal_host_name(text);
    if (!target) continue;
    const Standing standing = standing_of(gate, *target);
    if (standing.objection)
      return "its records lead to " + *target + ", and " + *standing.objection;
    is_open = is_open || standing.is_open;
  }
  if (!is_open && is_in_private_domain(name, answer.search_domains))
    return "it is in a domain of the host's private network";
  return std::nullopt;
}

std::string answer_with_records(Gate& gate, const Question& question, const std::string& name) {
  const auto address = address_of_reverse_name(name);
  if (address) {
    const Zone zone = zone_from_here(*address);
    // Programs look up the sandbox's own addresses and the stand-ins all the time.
    if (const auto objection = gate.policy()->to_zone({name, address, zone}))
      return Names::is_stand_in(*address) || *address == network::own_address(address->family())
                 ? respond(question, ns_r_nxdomain)
                 : refuse(gate, question, name, *objection);
  }
  HostAnswer answer = ask_host(name, question.type);
  if (const auto objection = address ? std::nullopt : objection_to_records(gate, name, answer))
    return refuse(gate, question, name, *objection);
  if (!answer.records) return respond(question, answer.outcome);
  return answer.records->message.replace(0, 2, question.bytes.substr(0, 2));
}

std::string answer(Gate& gate, const Question& question) {
  const auto name = normal_host_name(question.name);
  if (!name) return respond(question, ns_r_nxdomain);
  if (const auto objection = gate.policy()->to_lookup(*name))
    return refuse(gate, question, *name, *objection);
  switch (question.type) {
    case ns_t_a:
    case ns_t_aaaa: return answer_with_stand_in(gate, question, *name);
    // These hold real addresses, and the first two the keys with which TLS would hide its server
    // name.
    case kServiceBinding:
    case kHttpsBinding:
    case ns_t_any:
    case ns_t_axfr:
    case ns_t_ixfr: return respond(question, ns_r_noerror);
    default: return answer_with_records(gate, question, *name);
  }
}

}  // namespace

std::optional<Question> Question::parse(std::string_view message) {
  if (message.size() <= NS_HFIXEDSZ || (number_at(message, 2) & (kIsResponse | kOpcode)) != 0 ||
      number_at(message, 4) != 1) {
    return std::nullopt;
  }
  const auto* start = reinterpret_cast<const unsigned char*>(message.data());
  std::array<char, NS_MAXDNAME> name{};
  const int length =
      ::dn_expand(start, start + message.size(), start + NS_HFIXEDSZ, name.data(), name.size());
  const std::size_t type_at = NS_HFIXEDSZ + static_cast<std::size_t>(std::max(length, 0));
  if (length < 0 || type_at + NS_QFIXEDSZ > message.size()) return std::nullopt;
  return Question{name.data(), number_at(message, type_at),
                  message.substr(0, type_at + NS_QFIXEDSZ)};
}

std::optional<std::string> answer_datagram(Gate& gate, std::string_view query) {
  const auto question = Question::parse(query);
  if (!question) return std::nullopt;
  const std::string message = answer(gate, *question);
  return message.size() <= NS_PACKETSZ ? message : respond(*question, kIsTruncated);
}

void serve_dns_stream(Gate& gate, const Fd& socket) {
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
      const std::string message = answer(gate, *question);
      write_all(socket.get(), two_bytes(message.size()) + message, "a DNS answer");
    }
  }
}

}  // namespace sandfork::relay
