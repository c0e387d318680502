#include "local/relay/exposed_ports.hpp"

#include <sys/epoll.h>

#include <thread>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "local/common/network/listeners.hpp"
#include "local/relay/tcp.hpp"

namespace sandfork::relay {

PortExposer::PortExposer(int network, TrustedPeers peers, PolicyEnforcer& enforcer)
    : events_(own(::epoll_create1(EPOLL_CLOEXEC), "make an event queue")),
      peers_(std::move(peers)),
      enforcer_(&enforcer),
      pool_(most_connections()) {
  // The accepting thread stays in the sandbox's network namespace. Its worker threads inherit that,
  // so they can connect to the sandbox's ports after the relay has dropped its privileges.
  network::in_namespace(network, [this] { std::thread([this] { accept_for_ever(); }).detach(); });
}

void PortExposer::accept_for_ever() {
  for (;;) {
    epoll_event event{};
    if (::epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
    best_effort([&] { accept_client(static_cast<std::uint16_t>(event.data.u32)); });
  }
}

void PortExposer::accept_client(std::uint16_t port) {
  const std::scoped_lock lock(mutex_);
  const auto found = listeners_.find(port);
  if (found == listeners_.end()) return;
  const Listener& listener = found->second;
  Fd client = accept_from(listener.socket);
  if (!client) return;
  // The user is checked on this thread, before the client can close or take a place in the pool.
  if (const auto other_user =
          listener.any_user ? std::nullopt : peers_.describe_untrusted(client.get())) {
    enforcer_->record_refusal({"tcp", "127.0.0.1", listener.host_port},
                              "the exposed port " + std::to_string(port) + " is closed to " +
                                  *other_user + "; see --any-user");
    reset_connection(client.get());
    return;
  }
  pool_.serve(std::move(client), [this, port, group = listener.connections](const Fd& from) {
    group->serve(from, [&] { carry_to_loopback(from, port, pool_); });
  });
}

void PortExposer::take(const network::TakePort& request, Fd socket) {
  drop(request.port);
  const std::scoped_lock lock(mutex_);
  epoll_event event{EPOLLIN, {.u32 = request.port}};
  check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &event), "watch a port");
  const std::uint16_t host_port = local_endpoint(socket).port;
  listeners_[request.port] = {std::move(socket), host_port, request.any_user};
}

void PortExposer::drop(std::uint16_t port) {
  const std::scoped_lock lock(mutex_);
  const auto dropped = listeners_.extract(port);
  if (!dropped) return;
  // Closing the socket would not remove it from epoll, since the keeper has it open too.
  ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, dropped.mapped().socket.get(), nullptr);
  dropped.mapped().connections->end();
}

std::vector<network::Exposed> PortExposer::exposed() const {
  const std::scoped_lock lock(mutex_);
  std::vector<network::Exposed> all;
  all.reserve(listeners_.size());
  for (const auto& [port, listener] : listeners_) all.push_back({port, listener.host_port});
  return all;
}

}  // namespace sandfork::relay
