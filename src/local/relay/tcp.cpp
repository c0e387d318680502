#include "local/relay/tcp.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include <sandfork/types.hpp>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "local/relay/dns.hpp"
#include "local/relay/server_name_parser.hpp"

namespace sandfork::relay {
namespace {

/// Returns a test of whether to keep connecting for a client, whose own `connect` has succeeded. A
/// closed client looks like one that has only finished sending, so it gets two seconds, enough for
/// a lost packet. After that, unread data keeps the attempt alive unless the pool is crowded.
std::function<bool()> wanted_by(const Fd& client, const ThreadPool& pool) {
  return [socket = client.get(), &pool, grace = deadline_after(std::chrono::seconds(2))] {
    if (is_ready(socket, POLLERR)) return false;
    if (!has_passed(grace) || !is_ready(socket, POLLRDHUP)) return true;
    int unread = 0;
    return ::ioctl(socket, FIONREAD, &unread) == 0 && unread > 0 && !pool.is_crowded();
  };
}

/// Connects directly or through a tunnel. Returns no descriptor if the proxy needs plain HTTP.
Fd connect(PolicyEnforcer& enforcer, const Outbound& outbound,
           const std::function<bool()>& is_wanted) {
  if (outbound.proxy.empty())
    return connect_to_any(outbound.addresses(), outbound.port, SOCK_STREAM, is_wanted);
  if (outbound.is_plain_http) return {};
  try {
    return http::open_tunnel(outbound.proxy, outbound.host, outbound.port, is_wanted);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    if (outbound.port == kHttpPort && error.code() == ErrorCode::unavailable) return {};
    enforcer.refuse(outbound, std::string("the host's proxy: ") + error.what(),
                    RefusalCause::outage);
  }
}

void forward_to_proxy(PolicyEnforcer& enforcer, HttpForwarder& forwarder, const Outbound& outbound,
                      const Fd& client) {
  PolicyEnforcer::OpenConnection tracked(enforcer, outbound, {client.get()});
  const std::string origin = "http://" + host_in_url(outbound.host);
  http::ServerConnection connection(client.get());
  while (const auto head = connection.next_request()) {
    tracked.add_server_names(server_names_of(*head));
    if (!head->target.starts_with('/'))
      enforcer.refuse(outbound, "the target of its HTTP request is not a path");
    forwarder.forward(connection, *head, {.url = origin + head->target, .proxy = outbound.proxy});
  }
}

/// How long we try to deliver the last bytes of a peer that has gone.
constexpr auto kGrace = 10s;

/// One of the two joined sockets, with the bytes that were read from it and not yet sent on.
class ProxiedSocket {
 public:
  ProxiedSocket(const Fd& socket, Sink inspect)
      : socket_(socket.get()), inspect_(std::move(inspect)) {
    turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
    // If the relay dies, the peer must see a reset and not a clean end of the data.
    reset_on_close(socket_, true);
  }

  bool has_ended() const { return has_ended_; }
  bool is_broken() const { return is_broken_; }

  pollfd to_pass_on(const ProxiedSocket& other) const {
    if (has_ended_) return {-1, 0, 0};
    return unsent_.empty() ? pollfd{socket_, POLLIN, 0} : pollfd{other.socket_, POLLOUT, 0};
  }

  void pass_on(ProxiedSocket& other) {
    if (unsent_.empty()) receive(other);
    if (unsent_.empty()) return;
    const ssize_t count = ::send(other.socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      unsent_.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      // Keep reading, or a peer that writes before it reads would never get the other's last bytes.
      other.is_broken_ = true;
      unsent_ = {};
    }
  }

  pollfd to_notice_failure() const { return {has_hung_up_ ? -1 : socket_, 0, 0}; }

  void notice(short events) {
    if (events != 0) has_hung_up_ = true;
    if ((events & POLLERR) != 0) is_broken_ = true;
  }

  /// Waits for the send queue to drain, because a reset would discard it.
  void await_delivery() const {
    const Deadline deadline = deadline_after(kGrace);
    int queued = 0;
    while (!is_broken_ && ::ioctl(socket_, SIOCOUTQ, &queued) == 0 && queued > 0) {
      if (has_passed(deadline) || wait_for(socket_, 0, {.deadline = deadline_after(5ms)})) return;
    }
  }

 private:
  using Buffer = std::array<char, std::size_t{64} << 10U>;

  void receive(const ProxiedSocket& other) {
    const ssize_t count = ::recv(socket_, buffer_->data(), buffer_->size(), 0);
    if (count < 0) {
      if (errno != EAGAIN) has_ended_ = is_broken_ = true;
      return;
    }
    unsent_ = {buffer_->data(), static_cast<std::size_t>(count)};
    if (inspect_) inspect_(unsent_);
    has_ended_ = count == 0;
    if (!has_ended_ || is_broken_) return;
    // The kernel has all of the other side's data, and delivers it even if the relay dies.
    reset_on_close(other.socket_, false);
    ::shutdown(other.socket_, SHUT_WR);
  }

  int socket_;
  Sink inspect_;
  /// The buffer is left uninitialised, so that a quiet connection takes little memory.
  std::unique_ptr<Buffer> buffer_ = std::make_unique_for_overwrite<Buffer>();
  std::string_view unsent_;
  bool has_ended_ = false;
  bool has_hung_up_ = false;
  bool is_broken_ = false;
};

bool is_over(const ProxiedSocket& one, const ProxiedSocket& other) {
  return one.has_ended() && (one.is_broken() || other.has_ended());
}

/// Copies between two TCP connections until both directions have ended. The end of one is passed
/// on, and so is a reset, after the bytes that came before it. `inspect` sees the client's bytes
/// before the server does, and their end as an empty piece. If it throws, both are reset at once.
/// If this process dies, a side that has not yet been given its end is reset.
void copy_both_ways(const Fd& client, const Fd& server, const Sink& inspect = {}) {
  ScopeGuard reset_both([&] {
    reset_connection(client.get());
    reset_connection(server.get());
  });
  ProxiedSocket near(client, inspect);
  ProxiedSocket far(server, {});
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

}  // namespace

void carry_connection(PolicyEnforcer& enforcer, HttpForwarder& forwarder, const Fd& client,
                      const ThreadPool& pool) {
  const Endpoint wanted = local_endpoint(client);
  if (wanted == network::resolver()) {
    serve_dns_stream(enforcer, client);
    return;
  }
  const Outbound outbound = enforcer.admit("tcp", wanted);
  const Fd server = connect(enforcer, outbound, wanted_by(client, pool));
  if (!server) {
    forward_to_proxy(enforcer, forwarder, outbound, client);
    return;
  }
  PolicyEnforcer::OpenConnection tracked(enforcer, outbound, {client.get(), server.get()});
  ServerNameParser parser;
  copy_both_ways(client, server, [&](std::string_view bytes) {
    try {
      tracked.add_server_names(parser.add(bytes));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      tracked.note_hidden_name(error.what());
    }
  });
}

void carry_to_loopback(const Fd& client, std::uint16_t port, const ThreadPool& pool) {
  const std::array both{IpAddress::loopback(AF_INET), IpAddress::loopback(AF_INET6)};
  copy_both_ways(client, connect_to_any(both, port, SOCK_STREAM, wanted_by(client, pool)));
}

}  // namespace sandfork::relay
