#include "base/net/port_listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork {

PortListener::PortListener(std::uint16_t host_port) : socket_(make_socket(AF_INET, SOCK_STREAM)) {
  turn_on(socket_, SOL_SOCKET, SO_REUSEADDR);  // Connections from before a restart may linger.
  turn_on(socket_, IPPROTO_TCP, TCP_NODELAY);
  reset_on_close(socket_.get(), true);
  SocketAddress address({IpAddress::loopback(AF_INET), host_port});
  if (::bind(socket_.get(), address.get(), address.size) < 0 ||
      ::listen(socket_.get(), SOMAXCONN) < 0) {
    const int error = errno;
    const std::string subject = "the host's port " + std::to_string(host_port);
    if (error == EADDRINUSE) fail(ErrorCode::conflict, subject + " is in use; choose another");
    if (error == EACCES)
      fail(ErrorCode::permission, subject + " is reserved; choose one from 1024 up");
    fail_errno("listen on " + subject, {}, error);
  }
  host_port_ = local_endpoint(socket_).port;
}

PortListener PortListener::at(std::optional<std::uint16_t> chosen,
                              std::optional<std::uint16_t> earlier) {
  try {
    return PortListener(chosen.value_or(earlier.value_or(0)));
  } catch (const Error& error) {
    if (chosen || error.code() != ErrorCode::conflict) throw;
  }
  return PortListener(0);
}

PortListener::~PortListener() {
  if (socket_) ::shutdown(socket_.get(), SHUT_RDWR);
}

}  // namespace sandfork
