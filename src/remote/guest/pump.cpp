#include "remote/guest/pump.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork::guest {
namespace {

/// Returns what is left to send, which is nothing once the peer has gone.
std::string_view send_some(int socket, std::string_view bytes) {
  const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) return bytes.substr(static_cast<std::size_t>(sent));
  return errno == EAGAIN ? bytes : std::string_view();
}

}  // namespace

void pump_standard_streams(int socket) {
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
