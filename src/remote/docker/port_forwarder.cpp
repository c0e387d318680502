#include "remote/docker/port_forwarder.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <semaphore>
#include <thread>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/net/trusted_peers.hpp"
#include "base/sys/subordinate_ids.hpp"
#include "remote/core/reaper.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {
namespace {

constexpr std::ptrdiff_t kMostConnections = 256;

struct ForwarderStarted {
  static constexpr std::uint32_t kType = 623;
  std::uint16_t host_port = 0;
  std::int32_t pid = 0;
  static auto fields(auto& m) { return std::tie(m.host_port, m.pid); }
};

void serve(const Engine& engine, const StartForwarder& request, const Fd& client) {
  const auto inside =
      engine.execute(request.container, {guest::kPath, "dial", std::to_string(request.port)});
  const std::jthread inward([&](const std::stop_token& stop) {
    succeeds([&] {
      std::string buffer(kChunkSize / 4, '\0');
      while (wait_for(client.get(), POLLIN, {.stop = stop})) {
        const std::size_t count = read_some(client.get(), buffer, "a connection");
        if (count == 0 || !inside->send({buffer.data(), count}, {.stop = stop})) break;
      }
    });
    ::shutdown(inside->fd(), SHUT_WR);
  });
  for (std::string bytes; !(bytes = inside->receive({})).empty();)
    write_all(client.get(), bytes, "a connection");
  // Until here, a failure or our death resets the connection.
  reset_on_close(client.get(), false);
}

}  // namespace

remote::OpenedPort start_forwarder(const StartForwarder& request) {
  Channel helper = remote::start_helper();
  helper.send(request);
  const auto [host_port, pid] = helper.expect<ForwarderStarted>();
  return {{.port = request.port,
           .url = network::loopback_origin(host_port),
           .any_user = request.any_user},
          identify(pid),
          host_port};
}

void run_forwarder(const StartForwarder& request, Channel& client) {
  const Engine engine(request.host);
  const TrustedPeers peers(own_user_name());
  const auto port = PortListener::at(request.chosen, request.earlier);
  const Fd& listener = port.socket();
  if (!request.any_user) TrustedPeers::require_available(listener);
  std::exchange(client, {}).send(ForwarderStarted{port.host_port(), ::getpid()});

  std::counting_semaphore<kMostConnections> room(kMostConnections);
  std::thread([&] {
    for (;;) {
      room.acquire();
      wait_for(listener.get(), POLLIN);
      Fd accepted = accept_from(listener);
      if (!accepted || (!request.any_user && peers.describe_untrusted(accepted.get()))) {
        room.release();
        continue;
      }
      std::thread([&, connection = std::move(accepted)] {
        succeeds([&] { serve(engine, request, connection); });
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
