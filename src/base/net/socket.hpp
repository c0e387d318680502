// Creates, binds and connects non-blocking IP sockets, including the listeners of exposed ports.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/net/address.hpp"
#include "base/sys/fd.hpp"

namespace sandfork {

Fd make_socket(int family, int type, int protocol = 0);
void turn_on(const Fd& socket, int level, int option);

/// Binds a socket. A TCP socket also starts to listen.
void bind_to(const Fd& socket, const Endpoint& endpoint);
Endpoint local_endpoint(const Fd& socket);

/// Returns no descriptor if nobody is waiting.
Fd accept_from(const Fd& listener);
/// Connects to whichever address answers first, and gives each a head start on the next. Meanwhile
/// it calls `is_wanted` a few times a second, and fails with `cancelled` if that returns false.
Fd connect_to_any(std::span<const IpAddress> addresses, std::uint16_t port, int type = SOCK_STREAM,
                  const std::function<bool()>& is_wanted = {});

/// Ends a TCP connection so that its peer sees an error, not the end of the data. Wakes whoever
/// waits on the socket.
void reset_connection(int socket);
/// Sets whether closing the socket resets its connection, which includes the death of this process.
/// The connections of a listening socket inherit the setting.
void reset_on_close(int socket, bool resets);

inline constexpr std::size_t kMaxExposedPorts = 256;

/// The socket on the host's loopback at which a port of a sandbox is exposed.
class PortListener {
 public:
  /// Listens at the port, or at a free one if it is 0. Fails with `conflict` if the port is taken.
  explicit PortListener(std::uint16_t host_port);
  /// Listens at `chosen` if that is set. Otherwise it tries `earlier`, and then takes a free port.
  static PortListener at(std::optional<std::uint16_t> chosen, std::optional<std::uint16_t> earlier);
  PortListener(PortListener&& other) noexcept = default;
  PortListener& operator=(PortListener&& other) = delete;
  /// Frees the port at once, even if another process still has a copy of the socket.
  ~PortListener();

  const Fd& socket() const { return socket_; }
  std::uint16_t host_port() const { return host_port_; }

 private:
  Fd socket_;
  std::uint16_t host_port_ = 0;
};

}  // namespace sandfork
