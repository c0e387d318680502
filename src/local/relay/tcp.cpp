#include "local/relay/tcp.hpp"

#include <sys/ioctl.h>

#include <array>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"
#include "local/relay/dns.hpp"
#include "local/relay/pump.hpp"
#include "local/relay/site_watcher.hpp"

namespace sandfork::relay {
namespace {

/// Returns a test of whether to go on connecting for a client, whose own `connect` has already
/// succeeded. One that has closed looks like one that has only finished sending, so it is given
/// time for a lost packet. What it sent is given up only if others need the room.
std::function<bool()> wanted_by(const Fd& client, const Workers& pool) {
  return [socket = client.get(), &pool, grace = deadline_after(std::chrono::seconds(2))] {
    if (is_ready(socket, POLLERR)) return false;
    if (!has_passed(grace) || !is_ready(socket, POLLRDHUP)) return true;
    int unread = 0;
    return ::ioctl(socket, FIONREAD, &unread) == 0 && unread > 0 && !pool.is_crowded();
  };
}

/// Returns no descriptor where requests are to be handed to the proxy one by one.
Fd connect(Gate& gate, const Passage& passage, const std::function<bool()>& is_wanted) {
  if (passage.proxy.empty())
    return connect_to_any(passage.addresses(), passage.port, SOCK_STREAM, is_wanted);
  if (passage.is_plain_http) return {};
  try {
    return http::open_tunnel(passage.proxy, passage.host, passage.port, is_wanted);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    if (passage.port == kHttpPort && error.code() == ErrorCode::unavailable) return {};
    gate.refuse(passage, std::string("the host's proxy: ") + error.what());
  }
}

void forward_to_proxy(Gate& gate, Forwarder& forwarder, const Passage& passage, const Fd& client) {
  Gate::Ticket ticket(gate, passage, {client.get()});
  const std::string origin = "http://" + host_in_url(passage.host);
  http::ServerConnection connection(client.get());
  while (const auto head = connection.next_request()) {
    ticket.ask_for(sites_of(*head));
    if (!head->target.starts_with('/')) gate.refuse(passage, "it asked for no path");
    forwarder.forward(connection, *head, {.url = origin + head->target, .proxy = passage.proxy});
  }
}

}  // namespace

void carry_connection(Gate& gate, Forwarder& forwarder, const Fd& client, const Workers& pool) {
  const Endpoint wanted = local_endpoint(client);
  if (wanted == network::resolver()) {
    serve_dns_stream(gate, client);
    return;
  }
  const Passage passage = gate.admit("tcp", wanted);
  const Fd server = connect(gate, passage, wanted_by(client, pool));
  if (!server) {
    forward_to_proxy(gate, forwarder, passage, client);
    return;
  }
  Gate::Ticket ticket(gate, passage, {client.get(), server.get()});
  SiteWatcher watcher;
  pump(client, server, [&](std::string_view bytes) {
    try {
      ticket.ask_for(watcher.add(bytes));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      ticket.lose_sight(error.what());
    }
  });
}

void carry_to_loopback(const Fd& client, std::uint16_t port, const Workers& pool) {
  const std::array both{IpAddress::loopback(AF_INET), IpAddress::loopback(AF_INET6)};
  pump(client, connect_to_any(both, port, SOCK_STREAM, wanted_by(client, pool)));
}

}  // namespace sandfork::relay
