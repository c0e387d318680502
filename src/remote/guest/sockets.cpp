#include "remote/guest/sockets.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/errors.hpp"
#include "base/wait.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {
namespace {

template <class Call>
int with_address(const Call& call, const Fd& socket) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::string_view(kProgramName).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

uid_t peer_of(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a peer");
  return peer.uid;
}

/// Returns what is left to send, which is nothing once the peer has gone.
std::string_view send_some(int socket, std::string_view bytes) {
  const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) return bytes.substr(static_cast<std::size_t>(sent));
  return errno == EAGAIN ? bytes : std::string_view();
}

}  // namespace

Fd listen_as_guest() {
  Fd listener =
      own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
  if (!check_unless(EADDRINUSE, with_address(::bind, listener), "bind the guest's socket"))
    return {};
  check(::listen(listener.get(), SOMAXCONN), "listen on the guest's socket");
  return listener;
}

Fd accept_client(const Fd& listener, uid_t login) {
  for (;;) {
    Fd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket || peer_of(socket) == 0 || peer_of(socket) == login) return socket;
  }
}

Fd connect_to_guest() {
  Fd socket = own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  if (!check_unless(ECONNREFUSED, with_address(::connect, socket), "reach the guest")) return {};
  if (peer_of(socket) != 0)
    fail(ErrorCode::permission,
         "a process that is not root's has taken the guest's socket; restart the sandbox");
  return socket;
}

void copy_stdio(int socket) {
  std::string inward(kChunkSize, '\0');
  std::string outward(kChunkSize, '\0');
  std::string_view unsent;
  for (bool has_input = true;;) {
    // The peer may not read until it has written, so sending never waits.
    std::array fds{pollfd{has_input && unsent.empty() ? STDIN_FILENO : -1, POLLIN, 0},
                   pollfd{unsent.empty() ? -1 : socket, POLLOUT, 0}, pollfd{socket, POLLIN, 0}};
    wait_for(fds);
    if (fds[0].revents != 0) {
      unsent = {inward.data(), read_some(STDIN_FILENO, inward, "stdin")};
      has_input = !unsent.empty();
      if (!has_input) ::shutdown(socket, SHUT_WR);
    }
    if (!unsent.empty()) unsent = send_some(socket, unsent);
    if (fds[2].revents == 0) continue;
    const ssize_t count = ::recv(socket, outward.data(), outward.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return;
    if (count > 0)
      write_all(STDOUT_FILENO, {outward.data(), static_cast<std::size_t>(count)}, "stdout");
  }
}

}  // namespace sandfork::guest
