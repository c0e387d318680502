#include "relay/dns.hpp"

#include <arpa/nameser.h>
#include <netdb.h>
#include <resolv.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"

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

std::uint16_t number_at(std::string_view bytes, std::size_t at) {
  return static_cast<std::uint16_t>((static_cast<unsigned char>(bytes.at(at)) * 256U) +
                                    static_cast<unsigned char>(bytes.at(at + 1)));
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

std::string answer_with_stand_in(Gate& gate, const Question& question, const std::string& name) {
  const auto [addresses, has_failed] = gate.resolve(name);
  if (addresses.empty() && !gate.is_proxied(name))
    return respond(question, has_failed ? ns_r_servfail : ns_r_nxdomain);
  // Either stand-in reaches the name by any of its addresses.
  const int family = question.type == ns_t_a ? AF_INET : AF_INET6;
  if (family == AF_INET6 && std::ranges::count(addresses, family, &IpAddress::family) == 0)
    return respond(question, ns_r_noerror);
  return respond(question, ns_r_noerror, gate.names().stand_in(name, family));
}

std::string ask_host(const Question& question, const std::string& name) {
  struct __res_state state{};
  if (::res_ninit(&state) != 0) return respond(question, ns_r_servfail);
  const ScopeGuard close([&] { ::res_nclose(&state); });
  std::string answer(NS_MAXMSG, '\0');
  const int size = ::res_nquery(&state, name.c_str(), ns_c_in, question.type,
                                reinterpret_cast<unsigned char*>(answer.data()), NS_MAXMSG);
  if (size < NS_HFIXEDSZ || size > NS_MAXMSG) {
    if (state.res_h_errno == NO_DATA) return respond(question, ns_r_noerror);
    return respond(question, state.res_h_errno == HOST_NOT_FOUND ? ns_r_nxdomain : ns_r_servfail);
  }
  answer.resize(static_cast<std::size_t>(size));
  return answer.replace(0, 2, question.bytes.substr(0, 2));
}

std::string answer(Gate& gate, const Question& question) {
  const auto name = normal_host_name(question.name);
  if (!name) return respond(question, ns_r_nxdomain);
  if (const auto objection = gate.policy()->to_lookup(*name)) {
    gate.note_refusal({"dns", *name}, *objection);
    return respond(question, ns_r_nxdomain);
  }
  switch (question.type) {
    case ns_t_a:
    case ns_t_aaaa: return answer_with_stand_in(gate, question, *name);
    // These hold real addresses, and the keys with which TLS would hide its server name.
    case kServiceBinding:
    case kHttpsBinding: return respond(question, ns_r_noerror);
    default: return ask_host(question, *name);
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
