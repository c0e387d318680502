#include "local/common/network/listeners.hpp"

#include <netinet/in.h>
#include <sched.h>

#include <exception>
#include <thread>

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

void add_loopback_listener(std::vector<Listener>& listeners, Listener::Kind kind, int family,
                           std::uint16_t port) {
  Fd socket = make_stream_socket(family);
  bind_to(socket, {IpAddress::loopback(family), port});
  listeners.push_back({kind, std::move(socket)});
}

}  // namespace

void add_proxy_listeners(std::vector<Listener>& listeners, const std::vector<int>& families) {
  for (const int family : families) {
    const bool is_ipv4 = family == AF_INET;
    const int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    Fd tcp = make_stream_socket(family);
    Fd udp = make_socket(family, SOCK_DGRAM);
    turn_on(udp, level, is_ipv4 ? IP_RECVORIGDSTADDR : IPV6_RECVORIGDSTADDR);
    for (const Fd* socket : {&tcp, &udp}) {
      turn_on(*socket, level, is_ipv4 ? IP_TRANSPARENT : IPV6_TRANSPARENT);
      bind_to(*socket, {own_address(family), kTransparentProxyPort});
    }
    listeners.push_back({Listener::Kind::tcp_proxy, std::move(tcp)});
    listeners.push_back({Listener::Kind::udp_proxy, std::move(udp)});
  }
}

void add_host_port_listeners(std::vector<Listener>& listeners, const std::vector<HostPort>& ports) {
  for (const HostPort& each : ports) {
    const std::uint16_t port = each.inside;
    add_loopback_listener(listeners, Listener::Kind::host_port, AF_INET, port);
    // Some programs resolve `localhost` to ::1. This fails if the kernel has no IPv6.
    succeeds([&] { add_loopback_listener(listeners, Listener::Kind::host_port, AF_INET6, port); });
  }
}

void add_broker_listeners(std::vector<Listener>& listeners, std::size_t secrets) {
  for (std::size_t i = 0; i < secrets; ++i)
    add_loopback_listener(listeners, Listener::Kind::broker, AF_INET, broker_port(i));
}

void add_route_listeners(std::vector<Listener>& listeners, std::size_t routes) {
  for (std::size_t i = 0; i < routes; ++i)
    add_loopback_listener(listeners, Listener::Kind::temporary_route, AF_INET, 0);
}

void in_namespace(int network, const std::function<void()>& action) {
  // A new thread enters the namespace, since this process lacks the right to switch back.
  std::exception_ptr thrown;
  std::thread([&] {
    try {
      check(::setns(network, CLONE_NEWNET), "enter the sandbox's network");
      action();
    } catch (...) {
      thrown = std::current_exception();
    }
  }).join();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace sandfork::network
