// Makes the listening sockets in a sandbox's network namespace, through which all its traffic
// leaves. The `add_` functions act on the calling thread's namespace, so call them in
// `in_namespace`.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <sandfork/network.hpp>

#include "base/sys/fd.hpp"

namespace sandfork::network {

struct Listener {
  enum class Kind : std::uint8_t { tcp_proxy, udp_proxy, host_port, broker, temporary_route };

  Kind kind = Kind::tcp_proxy;
  Fd socket;
};

/// Adds TCP and UDP listeners for the families that `install_transparent_proxy` returned.
void add_proxy_listeners(std::vector<Listener>& listeners, const std::vector<int>& families);
void add_host_port_listeners(std::vector<Listener>& listeners, const std::vector<HostPort>& ports);
void add_broker_listeners(std::vector<Listener>& listeners, std::size_t secrets);
/// The kernel picks these ports, so that a sandbox can have any number of temporary routes at once.
void add_route_listeners(std::vector<Listener>& listeners, std::size_t routes);

/// Runs `action` in a network namespace, and waits for it. The sockets that it makes stay there.
void in_namespace(int network, const std::function<void()>& action);

}  // namespace sandfork::network
