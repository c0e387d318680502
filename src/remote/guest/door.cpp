#include "remote/guest/door.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/errors.hpp"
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

}  // namespace

Fd open_door() {
  Fd door = own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
  if (!check_unless(EADDRINUSE, with_address(::bind, door), "bind the guest's socket")) return {};
  check(::listen(door.get(), SOMAXCONN), "listen on the guest's socket");
  return door;
}

Fd admit(const Fd& door, uid_t login) {
  for (;;) {
    Fd socket(::accept4(door.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket || peer_of(socket) == 0 || peer_of(socket) == login) return socket;
  }
}

Fd knock() {
  Fd socket = own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  if (!check_unless(ECONNREFUSED, with_address(::connect, socket), "reach the guest")) return {};
  if (peer_of(socket) != 0)
    fail(ErrorCode::permission, "a process that is not root's has taken the guest's socket");
  return socket;
}

}  // namespace sandfork::guest
