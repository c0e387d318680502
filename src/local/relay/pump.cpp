#include "local/relay/pump.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/wait.hpp"

namespace sandfork::relay {
namespace {

using namespace std::chrono_literals;

/// How long the last bytes of a peer that has gone wait for the other to take them.
constexpr auto kGrace = 10s;

/// One connection, and what has come from it.
class Side {
 public:
  Side(const Fd& socket, Sink inspect) : socket_(socket.get()), inspect_(std::move(inspect)) {
    turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
    // Until we pass an end on to it, our death must not look like one.
    reset_on_close(socket_, true);
  }

  bool has_ended() const { return has_ended_; }
  bool is_broken() const { return is_broken_; }

  pollfd to_pass_on(const Side& other) const {
    if (has_ended_) return {-1, 0, 0};
    return unsent_.empty() ? pollfd{socket_, POLLIN, 0} : pollfd{other.socket_, POLLOUT, 0};
  }

  void pass_on(Side& other) {
    if (unsent_.empty()) receive(other);
    if (unsent_.empty()) return;
    const ssize_t count = ::send(other.socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      unsent_.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      // We read on, or a peer that writes before it reads would never get the other's last words.
      other.is_broken_ = true;
      unsent_ = {};
    }
  }

  pollfd to_notice_failure() const { return {has_hung_up_ ? -1 : socket_, 0, 0}; }

  void notice(short events) {
    if (events != 0) has_hung_up_ = true;
    if ((events & POLLERR) != 0) is_broken_ = true;
  }

  /// A reset would discard what we have sent and its peer has not yet taken.
  void await_delivery() const {
    const Deadline deadline = deadline_after(kGrace);
    int queued = 0;
    while (!is_broken_ && ::ioctl(socket_, SIOCOUTQ, &queued) == 0 && queued > 0) {
      if (has_passed(deadline) || wait_for(socket_, 0, {.deadline = deadline_after(5ms)})) return;
    }
  }

 private:
  using Buffer = std::array<char, std::size_t{64} << 10U>;

  void receive(const Side& other) {
    const ssize_t count = ::recv(socket_, buffer_->data(), buffer_->size(), 0);
    if (count < 0) {
      if (errno != EAGAIN) has_ended_ = is_broken_ = true;
      return;
    }
    unsent_ = {buffer_->data(), static_cast<std::size_t>(count)};
    if (inspect_) inspect_(unsent_);
    has_ended_ = count == 0;
    if (!has_ended_ || is_broken_) return;
    // All that it is to get is now with the kernel, which delivers that even if we die.
    reset_on_close(other.socket_, false);
    ::shutdown(other.socket_, SHUT_WR);
  }

  int socket_;
  Sink inspect_;
  /// Not cleared, so that a quiet connection takes little memory.
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string_view unsent_;
  bool has_ended_ = false;
  bool has_hung_up_ = false;
  bool is_broken_ = false;
};

bool is_over(const Side& one, const Side& other) {
  return one.has_ended() && (one.is_broken() || other.has_ended());
}

}  // namespace

void pump(const Fd& client, const Fd& server, const Sink& inspect) {
  ScopeGuard reset_both([&] {
    reset_connection(client.get());
    reset_connection(server.get());
  });
  Side near(client, inspect);
  Side far(server, {});
  const auto is_broken = [&] { return near.is_broken() || far.is_broken(); };
  while (!is_over(near, far) && !is_over(far, near)) {
    std::array fds{near.to_pass_on(far), far.to_pass_on(near), near.to_notice_failure(),
                   far.to_notice_failure()};
    if (!wait_for(fds, {.deadline = is_broken() ? deadline_after(kGrace) : std::nullopt})) return;
    near.notice(fds[2].revents);
    far.notice(fds[3].revents);
    if (fds[0].revents != 0) near.pass_on(far);
    if (fds[1].revents != 0) far.pass_on(near);
  }
  if (!is_broken()) {
    reset_both.dismiss();
    return;
  }
  near.await_delivery();
  far.await_delivery();
}

}  // namespace sandfork::relay
