#include "remote/docker/forwarder.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <semaphore>
#include <thread>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/own_peers.hpp"
#include "base/net/port_listener.hpp"
#include "base/net/socket.hpp"
#include "base/sys/user_name.hpp"
#include "remote/core/warden.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {
namespace {

constexpr std::ptrdiff_t kMostConnections = 256;

struct Forwarding {
  static constexpr std::uint32_t kType = 623;
  std::uint16_t host_port = 0;
  std::int32_t pid = 0;
  static auto fields(auto& m) { return std::tie(m.host_port, m.pid); }
};

void serve(const Engine& engine, const Forward& request, const Fd& client) {
  Attachment inside =
      engine.execute(request.container, {guest::kPath, "dial", std::to_string(request.port)});
  const std::jthread inward([&](const std::stop_token& stop) {
    best_effort([&] {
      std::string buffer(kChunkSize / 4, '\0');
      while (wait_for(client.get(), POLLIN, {.stop = stop})) {
        const std::size_t count = read_some(client.get(), buffer, "a connection");
        if (count == 0 || !inside.write({buffer.data(), count}, {.stop = stop})) break;
      }
    });
    ::shutdown(inside.fd(), SHUT_WR);
  });
  for (std::string bytes; !(bytes = inside.read()).empty();)
    write_all(client.get(), bytes, "a connection");
  // Until here, a failure or our death resets the connection.
  reset_on_close(client.get(), false);
}

}  // namespace

remote::Exposure start_forwarder(const Forward& request) {
  Channel helper = remote::start_helper();
  helper.send(request);
  const auto [host_port, pid] = helper.expect<Forwarding>();
  return {{.port = request.port,
           .url = network::loopback_origin(host_port),
           .any_user = request.any_user},
          identify(pid),
          host_port};
}

void forward(const Forward& request, Channel& client) {
  const Engine engine(request.host);
  const OwnPeers peers(own_user_name());
  const auto port = PortListener::at(request.chosen, request.earlier);
  const Fd& listener = port.socket();
  if (!request.any_user) OwnPeers::require_available(listener);
  std::exchange(client, {}).send(Forwarding{port.host_port(), ::getpid()});

  std::counting_semaphore<kMostConnections> room(kMostConnections);
  std::thread([&] {
    for (;;) {
      room.acquire();
      wait_for(listener.get(), POLLIN);
      Fd accepted = accept_from(listener);
      if (!accepted || (!request.any_user && peers.stranger_at(accepted.get()))) {
        room.release();
        continue;
      }
      std::thread([&, connection = std::move(accepted)] {
        best_effort([&] { serve(engine, request, connection); });
        room.release();
      }).detach();
    }
  }).detach();
  best_effort([&] {
    engine.api().send(
        {.method = "POST", .path = "/containers/" + request.container + "/wait", .limit = {}});
  });
  ::_exit(EXIT_SUCCESS);
}

}  // namespace sandfork::docker
