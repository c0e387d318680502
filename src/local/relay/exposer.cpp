#include "local/relay/exposer.hpp"

#include <sys/epoll.h>

#include <thread>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "local/common/network/namespace.hpp"
#include "local/relay/tcp.hpp"

namespace sandfork::relay {

Exposer::Exposer(int network, OwnPeers peers, Gate& gate)
    : events_(own(::epoll_create1(EPOLL_CLOEXEC), "make an event queue")),
      peers_(std::move(peers)),
      gate_(&gate),
      workers_(most_connections()) {
  // That thread stays in the sandbox's namespace, so its workers connect there with no privilege.
  network::in_namespace(network, [this] { std::thread([this] { accept_for_ever(); }).detach(); });
}

void Exposer::accept_for_ever() {
  for (;;) {
    epoll_event event{};
    if (::epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
    best_effort([&] { admit(static_cast<std::uint16_t>(event.data.u32)); });
  }
}

void Exposer::admit(std::uint16_t port) {
  const std::scoped_lock lock(mutex_);
  const auto found = listeners_.find(port);
  if (found == listeners_.end()) return;
  const Listener& listener = found->second;
  Fd client = accept_from(listener.socket);
  if (!client) return;
  // Here and not on a worker, so that strangers take no room, and the client is still there to ask
  // about.
  if (const auto stranger = listener.any_user ? std::nullopt : peers_.stranger_at(client.get())) {
    gate_->note_refusal({"tcp", "127.0.0.1", listener.host_port},
                        "the exposed port " + std::to_string(port) + " is closed to " + *stranger +
                            "; see --any-user");
    reset_connection(client.get());
    return;
  }
  workers_.serve(std::move(client), [this, port, group = listener.connections](const Fd& from) {
    group->serve(from, [&] { carry_to_loopback(from, port, workers_); });
  });
}

void Exposer::take(const network::TakePort& terms, Fd socket) {
  drop(terms.port);
  const std::scoped_lock lock(mutex_);
  epoll_event event{EPOLLIN, {.u32 = terms.port}};
  check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &event), "watch a port");
  const std::uint16_t host_port = local_endpoint(socket).port;
  listeners_[terms.port] = {std::move(socket), host_port, terms.any_user};
}

void Exposer::drop(std::uint16_t port) {
  const std::scoped_lock lock(mutex_);
  const auto dropped = listeners_.extract(port);
  if (!dropped) return;
  // Closing would not do this, since the keeper has the socket too.
  ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, dropped.mapped().socket.get(), nullptr);
  dropped.mapped().connections->end();
}

std::vector<network::Exposed> Exposer::exposed() const {
  const std::scoped_lock lock(mutex_);
  std::vector<network::Exposed> all;
  all.reserve(listeners_.size());
  for (const auto& [port, listener] : listeners_) all.push_back({port, listener.host_port});
  return all;
}

}  // namespace sandfork::relay
