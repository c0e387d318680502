#include "relay/pump.hpp"

#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/errors.hpp"
#include "base/socket.hpp"
#include "base/wait.hpp"

namespace sandfork::relay {
namespace {

class Direction {
 public:
  Direction(const Fd& from, const Fd& to, Sink inspect)
      : from_(from.get()), to_(to.get()), inspect_(std::move(inspect)) {}

  bool has_ended() const { return has_ended_; }
  bool was_cut_off() const { return was_cut_off_; }

  pollfd interest() const {
    if (was_cut_off_) return {-1, 0, 0};
    if (has_ended_) return {from_, 0, 0};  // For an error alone.
    return unsent_.empty() ? pollfd{from_, POLLIN, 0} : pollfd{to_, POLLOUT, 0};
  }

  void advance() {
    if (has_ended_) fail(ErrorCode::unavailable, "the connection was reset");
    if (unsent_.empty()) receive();
    if (unsent_.empty()) return;
    const ssize_t count = ::send(to_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      unsent_.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      // The other direction goes on, since the peer may have said why before it left.
      has_ended_ = was_cut_off_ = true;
    }
  }

 private:
  using Buffer = std::array<char, std::size_t{64} << 10U>;

  void receive() {
    const ssize_t count = ::recv(from_, buffer_->data(), buffer_->size(), 0);
    if (!check_unless(EAGAIN, count, "read from a connection")) return;
    unsent_ = {buffer_->data(), static_cast<std::size_t>(count)};
    has_ended_ = count == 0;
    if (has_ended_) ::shutdown(to_, SHUT_WR);
    if (inspect_) inspect_(unsent_);
  }

  int from_;
  int to_;
  Sink inspect_;
  /// Not cleared, so that a quiet connection takes little memory.
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string_view unsent_;
  bool has_ended_ = false;
  bool was_cut_off_ = false;
};

}  // namespace

void pump(const Fd& client, const Fd& server, const Sink& inspect) {
  ScopeGuard reset_both([&] {
    reset_connection(client.get());
    reset_connection(server.get());
  });
  for (const Fd* socket : {&client, &server}) turn_on(*socket, SOL_SOCKET, SO_KEEPALIVE);
  Direction up(client, server, inspect);
  Direction down(server, client, {});
  while (!up.has_ended() || !down.has_ended()) {
    std::array fds{up.interest(), down.interest()};
    wait_for(fds);
    if (fds[0].revents != 0) up.advance();
    if (fds[1].revents != 0) down.advance();
  }
  if (!up.was_cut_off() && !down.was_cut_off()) reset_both.dismiss();
}

}  // namespace sandfork::relay
