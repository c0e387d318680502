#include "relay/exposer.hpp"

#include <sys/epoll.h>

#include <thread>

#include "base/errors.hpp"
#include "base/socket.hpp"
#include "network/namespace.hpp"
#include "relay/tcp.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kMaxPorts = 256;

}  // namespace

Exposer::Exposer(int network)
    : events_(own(::epoll_create1(EPOLL_CLOEXEC), "make an event queue")),
      workers_(most_connections()) {
  // That thread stays in the sandbox's namespace, so its workers connect there with no privilege.
  network::in_namespace(network, [this] { std::thread([this] { accept_for_ever(); }).detach(); });
}

void Exposer::accept_for_ever() {
  for (;;) {
    epoll_event event{};
    if (::epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
    const auto* listener = static_cast<const Listener*>(event.data.ptr);
    best_effort([&] {
      if (Fd client = accept_from(listener->socket))
        workers_.serve(std::move(client),
                       [listener](const Fd& from) { carry_to_loopback(from, listener->port); });
    });
  }
}

network::Exposed Exposer::expose(std::uint16_t port) {
  if (!listeners_.contains(port)) {
    if (listeners_.size() == kMaxPorts)
      fail(ErrorCode::exhausted, "a sandbox can have at most 256 exposed ports");
    Fd socket = make_socket(AF_INET, SOCK_STREAM);
    bind_to(socket, {IpAddress::loopback(AF_INET), 0});
    Listener& listener = listeners_[port] = {port, std::move(socket)};
    ScopeGuard forget([&] { listeners_.erase(port); });
    epoll_event event{EPOLLIN, {.ptr = &listener}};
    check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, listener.socket.get(), &event), "watch a port");
    forget.dismiss();
  }
  return {port, local_endpoint(listeners_.at(port).socket).port};
}

std::vector<network::Exposed> Exposer::exposed() const {
  std::vector<network::Exposed> all;
  all.reserve(listeners_.size());
  for (const auto& [port, listener] : listeners_)
    all.push_back({port, local_endpoint(listener.socket).port});
  return all;
}

}  // namespace sandfork::relay
