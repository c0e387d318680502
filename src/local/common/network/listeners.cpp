#include "local/common/network/listeners.hpp"

#include <netinet/in.h>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::network {
namespace {

Fd make_stream_socket(int family) {
  Fd socket = make_socket(family, SOCK_STREAM);
  turn_on(socket, SOL_SOCKET, SO_REUSEADDR);  // An earlier relay's connections may linger.
  // If the relay dies, a client must not take the end of its connection for the end of the data.
  reset_on_close(socket.get(), true);
  return socket;
}

void add_loopback_door(std::vector<Listener>& doors, Listener::Kind kind, int family,
                       std::uint16_t port) {
  Fd socket = make_stream_socket(family);
  bind_to(socket, {IpAddress::loopback(family), port});
  doors.push_back({kind, std::move(socket)});
}

}  // namespace

void add_trap_doors(std::vector<Listener>& doors, const std::vector<int>& families) {
  for (const int family : families) {
    const bool is_ipv4 = family == AF_INET;
    const int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    Fd tcp = make_stream_socket(family);
    Fd udp = make_socket(family, SOCK_DGRAM);
    turn_on(udp, level, is_ipv4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR);
    for (const Fd* socket : {&tcp, &udp}) {
      turn_on(*socket, level, is_ipv4 ? IP_TRANSPARENT : IPV6_TRANSPARENT);
      bind_to(*socket, {own_address(family), kTrapPort});
    }
    doors.push_back({Listener::Kind::tcp_trap, std::move(tcp)});
    doors.push_back({Listener::Kind::udp_trap, std::move(udp)});
  }
}

void add_host_port_doors(std::vector<Listener>& doors, const std::vector<HostPort>& ports) {
  for (const HostPort& each : ports) {
    const std::uint16_t port = each.inside;
    add_loopback_door(doors, Listener::Kind::host_port, AF_INET, port);
    // For programs that take `localhost` to be ::1. The kernel may have no IPv6.
    best_effort([&] { add_loopback_door(doors, Listener::Kind::host_port, AF_INET6, port); });
  }
}

void add_broker_doors(std::vector<Listener>& doors, std::size_t secrets) {
  for (std::size_t i = 0; i < secrets; ++i)
    add_loopback_door(doors, Listener::Kind::broker, AF_INET, broker_port(i));
}

void add_lent_doors(std::vector<Listener>& doors, std::size_t routes) {
  for (std::size_t i = 0; i < routes; ++i)
    add_loopback_door(doors, Listener::Kind::lent, AF_INET, 0);
}

}  // namespace sandfork::network
