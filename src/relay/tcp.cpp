#include "relay/tcp.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/socket.hpp"
#include "base/text.hpp"
#include "network/layout.hpp"
#include "relay/dns.hpp"
#include "relay/pump.hpp"
#include "relay/site_watcher.hpp"

namespace sandfork::relay {
namespace {

void judge_sites(Gate& gate, const Passage& passage, const std::vector<std::string>& sites) {
  for (const std::string& site : sites) {
    for (const Destination& destination : passage.destinations) {
      if (const auto objection = gate.policy()->to_site(destination, site))
        gate.refuse(passage, *objection);
    }
  }
}

bool for_any_destination(const Gate& gate, const Passage& passage,
                         bool (Policy::*question)(const Destination&) const) {
  return std::ranges::any_of(passage.destinations, std::bind_front(question, gate.policy()));
}

Sink inspector(Gate& gate, const Passage& passage, SiteWatcher& watcher) {
  if (!for_any_destination(gate, passage, &Policy::judges_sites)) return {};
  return [&](std::string_view bytes) {
    try {
      judge_sites(gate, passage, watcher.add(bytes));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      if (for_any_destination(gate, passage, &Policy::pins_site))
        gate.refuse(passage, error.what());
    }
  };
}

Fd connect(Gate& gate, const Passage& passage) {
  if (passage.proxy.empty()) return connect_to_any(passage.addresses(), passage.port);
  try {
    return http::open_tunnel(passage.proxy, passage.host, passage.port);
  } catch (const Error& error) {
    gate.refuse(passage, std::string("the host's proxy: ") + error.what());
  }
}

void forward_to_proxy(Gate& gate, Forwarder& forwarder, const Passage& passage, const Fd& client) {
  const Gate::Ticket ticket(gate, passage, {client.get()});
  const std::string origin = "http://" + host_in_url(passage.host);
  http::ServerConnection connection(client.get());
  while (const auto head = connection.next_request()) {
    judge_sites(gate, passage, sites_of(*head));
    if (!head->target.starts_with('/')) gate.refuse(passage, "it asked for no path");
    forwarder.forward(connection, *head, {.url = origin + head->target, .proxy = passage.proxy});
  }
}

}  // namespace

void carry_connection(Gate& gate, Forwarder& forwarder, const Fd& client) {
  const Endpoint wanted = local_endpoint(client);
  if (wanted == network::resolver()) {
    serve_dns_stream(gate, client);
    return;
  }
  const Passage passage = gate.admit("tcp", wanted);
  if (passage.is_plain_http) {
    forward_to_proxy(gate, forwarder, passage, client);
    return;
  }
  const Fd server = connect(gate, passage);
  const Gate::Ticket ticket(gate, passage, {client.get(), server.get()});
  SiteWatcher watcher;
  pump(client, server, inspector(gate, passage, watcher));
}

void carry_to_loopback(const Fd& client, std::uint16_t port) {
  const std::array both{IpAddress::loopback(AF_INET), IpAddress::loopback(AF_INET6)};
  pump(client, connect_to_any(both, port));
}

}  // namespace sandfork::relay
