#include "base/net/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork {
namespace {

int read_option(int socket, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  check(::getsockopt(socket, SOL_SOCKET, option, &value, &size), "read a socket's option");
  return value;
}

/// Returns no descriptor, and leaves `errno` set, if it fails at once.
Fd start_connecting(const Endpoint& endpoint, int type) {
  Fd socket(::socket(endpoint.address.family(), type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) return {};
  if (type == SOCK_STREAM) turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  SocketAddress address(endpoint);
  if (::connect(socket.get(), address.get(), address.size) < 0 && errno != EINPROGRESS) return {};
  return socket;
}

}  // namespace

Fd make_socket(int family, int type, int protocol) {
  return own(::socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol), "make a socket");
}

void turn_on(const Fd& socket, int level, int option) {
  const int on = 1;
  check(::setsockopt(socket.get(), level, option, &on, sizeof on), "set a socket's option");
}

void bind_to(const Fd& socket, const Endpoint& endpoint) {
  const std::string port = std::to_string(endpoint.port);
  SocketAddress address(endpoint);
  check(::bind(socket.get(), address.get(), address.size), "listen on the port", port);
  if (read_option(socket.get(), SO_TYPE) != SOCK_STREAM) return;
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);  // Accepted connections inherit the option.
  check(::listen(socket.get(), SOMAXCONN), "listen on the port", port);
}

Endpoint local_endpoint(const Fd& socket) {
  SocketAddress address;
  check(::getsockname(socket.get(), address.get(), &address.size), "read a socket's address");
  return address.endpoint();
}

Fd accept_from(const Fd& listener) {
  return Fd(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

Fd connect_to_any(std::span<const IpAddress> addresses, std::uint16_t port, int type,
                  const std::function<bool()>& is_wanted) {
  const Deadline deadline = deadline_after(30s);
  std::vector<Fd> sockets;
  std::vector<pollfd> attempts;
  int error = EHOSTUNREACH;
  while (!addresses.empty() || !attempts.empty()) {
    if (!addresses.empty()) {
      Fd socket = start_connecting({addresses.front(), port}, type);
      addresses = addresses.subspan(1);
      if (!socket) {
        error = errno;
        continue;
      }
      attempts.push_back({socket.get(), POLLOUT, 0});
      sockets.push_back(std::move(socket));
    }
    if (has_passed(deadline)) fail_errno("connect", {}, ETIMEDOUT);
    if (!wait_for(attempts, {.deadline = deadline_after(250ms)}) && is_wanted && !is_wanted())
      fail(ErrorCode::cancelled, "the connection is no longer wanted");
    for (Fd& socket : sockets) {
      const auto attempt = std::ranges::find(attempts, socket.get(), &pollfd::fd);
      if (attempt == attempts.end() || attempt->revents == 0) continue;
      error = read_option(socket.get(), SO_ERROR);
      if (error == 0) return std::move(socket);
      attempts.erase(attempt);
    }
  }
  fail_errno("connect", {}, error);
}

void reset_connection(int socket) {
  const sockaddr nowhere{AF_UNSPEC, {}};
  // Older kernels refuse to disconnect a socket while another thread is reading it.
  if (::connect(socket, &nowhere, sizeof nowhere) < 0) ::shutdown(socket, SHUT_RDWR);
}

void reset_on_close(int socket, bool resets) {
  const linger option{.l_onoff = resets ? 1 : 0, .l_linger = 0};
  check(::setsockopt(socket, SOL_SOCKET, SO_LINGER, &option, sizeof option),
        "set a socket's option");
}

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
