// The relay: a sandbox's only way to any network, and the only process that holds its keys. It runs
// in the host's network namespace, on sockets that its keeper made in the sandbox's.
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/net/certificates.hpp"
#include "base/net/socket.hpp"
#include "local/common/network/relay_secrets.hpp"
#include "local/relay/broker.hpp"
#include "local/relay/exposed_ports.hpp"
#include "local/relay/tcp.hpp"
#include "local/relay/thread_pool.hpp"
#include "local/relay/udp.hpp"

namespace sandfork::relay {
namespace {

using network::Listener;

std::vector<Broker::Entry> entries_for(const network::RelayConfig& config,
                                       const network::RelaySecrets& host) {
  std::vector<Broker::Entry> entries;
  entries.reserve(config.secrets.size());
  for (const Secret& secret : config.secrets) {
    entries.push_back({secret.variable,
                       BaseUrl::parse(secret.url),
                       network::broker_port(entries.size()),
                       {{secret.variable, host.keys.at(secret.variable)}},
                       {{secret.variable, secret.header}}});
  }
  return entries;
}

/// The broker of one client's temporary routes. Connection threads share it, and may outlast them.
struct TemporaryBroker {
  TemporaryBroker(std::vector<Broker::Entry> entries, const std::string& certificates,
                  PolicyEnforcer& enforcer, RequestObservers& observers)
      : forwarder(http::parse_roots(certificates)),
        broker(std::move(entries), enforcer, forwarder, observers) {}

  HttpForwarder forwarder;
  Broker broker;
  ConnectionGroup connections;
};

/// Serves a client's routes at these listeners until the client has finished sending, and then
/// resets their connections. `headers` has `Broker::Entry::headers` for each route.
void serve_temporary_routes(Channel& client, const std::vector<Fd>& listeners,
                            const std::vector<Env>& headers, PolicyEnforcer& enforcer,
                            RequestObservers& observers, ThreadPool& pool) {
  std::vector<pollfd> fds;
  fds.reserve(listeners.size() + 1);
  for (const Fd& listener : listeners) fds.push_back({listener.get(), POLLIN, 0});
  fds.push_back({client.fd(), POLLIN, 0});

  // Until the routes arrive, connections wait in the backlog, so the client needs no reply.
  const auto request = client.expect<network::RouteKeys>();
  std::vector<Broker::Entry> entries;
  entries.reserve(request.routes.size());
  for (const auto& [url, keys] : request.routes) {
    const std::string base = without_query(url);
    entries.push_back({"", BaseUrl::parse(base), local_endpoint(listeners.at(entries.size())).port,
                       keys, headers.at(entries.size()),
                       url.substr(std::min(base.size() + 1, url.size()))});
  }
  const auto routes = std::make_shared<TemporaryBroker>(std::move(entries), request.certificates,
                                                        enforcer, observers);
  const ScopeGuard end([&] { routes->connections.end(); });

  const auto serve = [routes](const Fd& from) {
    routes->connections.serve(from, [&] { routes->broker.serve(from); });
  };
  while (wait_for(fds) && fds.back().revents == 0) {
    for (const Fd& listener : listeners) {
      best_effort([&] {
        if (Fd connection = accept_from(listener)) pool.serve(std::move(connection), serve);
      });
    }
  }
}

/// The main loop, which handles the keeper's messages and gives each new connection to a thread.
/// Detached threads use this object, so it must never be destroyed.
class Relay {
 public:
  /// Does everything that must happen before the relay drops its privileges.
  Relay(Channel& keeper, const network::RelayConfig& config, const network::RelaySecrets& host,
        int network, TrustedPeers peers);

  /// Returns when the keeper has gone.
  void run();

 private:
  struct HostPortTarget {
    std::uint16_t host = 0;
    std::shared_ptr<ConnectionGroup> connections = std::make_shared<ConnectionGroup>();
  };

  void use_host_ports(const network::HostPortMap& ports);
  /// Returns false if there is no room for the connection.
  bool start_serving(network::Listener::Kind kind, Fd client, std::uint16_t port);
  void handle_keeper_message(const Frame& frame);
  void handle_client_request(const Frame& request, Channel client);
  void accept_client(const network::Listener& listener);

  Channel* keeper_;
  PolicyEnforcer enforcer_;
  HttpForwarder forwarder_;
  RequestObservers observers_;
  Broker broker_;
  UdpProxy udp_;
  PortExposer exposer_;
  std::vector<network::Listener> listeners_;
  /// The listeners for the temporary routes of the next request.
  std::vector<Fd> route_listeners_;
  /// The mapped host ports, by their port in the sandbox.
  std::map<std::uint16_t, HostPortTarget> host_ports_;
  ThreadPool connections_;
  /// The broker has pools of its own, so that other traffic cannot cut an agent off from its model.
  ThreadPool secret_pool_;
  ThreadPool route_pool_;
  ThreadPool clients_;
};

Relay::Relay(Channel& keeper, const network::RelayConfig& config, const network::RelaySecrets& host,
             int network, TrustedPeers peers)
    : keeper_(&keeper),
      enforcer_(config.policy, HostProxies(host)),
      forwarder_(http::parse_roots(read_certificates(host.certificate_files))),
      broker_(entries_for(config, host), enforcer_, forwarder_, observers_),
      udp_(enforcer_, network),
      exposer_(network, std::move(peers), enforcer_),
      connections_(most_connections()),
      secret_pool_(most_connections() / 8, &connections_),
      route_pool_(most_connections() / 8, &connections_),
      clients_(most_connections() / 4) {
  use_host_ports(config.host_ports);
}

void Relay::use_host_ports(const network::HostPortMap& ports) {
  auto old = std::exchange(host_ports_, {});
  for (const auto& [inside, host] : ports) {
    const auto same = old.find(inside);
    if (same != old.end() && same->second.host == host) {
      host_ports_.insert(old.extract(same));
    } else {
      host_ports_[inside] = {host};
    }
  }
  for (const auto& [inside, target] : old) target.connections->end();
  std::erase_if(listeners_, [&](const Listener& listener) {
    return listener.kind == Listener::Kind::host_port &&
           !host_ports_.contains(local_endpoint(listener.socket).port);
  });
}

void Relay::run() {
  for (;;) {
    while (const auto frame = keeper_->take()) handle_keeper_message(*frame);
    std::vector<pollfd> fds;
    fds.reserve(listeners_.size() + 1);
    for (const Listener& listener : listeners_) fds.push_back({listener.socket.get(), POLLIN, 0});
    fds.push_back({keeper_->fd(), POLLIN, 0});
    wait_for(fds);
    for (std::size_t i = 0; i < listeners_.size(); ++i) {
      if (fds[i].revents != 0) best_effort([&] { accept_client(listeners_[i]); });
    }
    if (fds.back().revents != 0 && !keeper_->fill()) return;
  }
}

void Relay::handle_keeper_message(const Frame& frame) {
  if (frame.is<network::TakeListener>()) {
    Listener listener{frame.as<network::TakeListener>().kind, keeper_->take_fd()};
    listener.kind == Listener::Kind::temporary_route
        ? route_listeners_.push_back(std::move(listener.socket))
        : listeners_.push_back(std::move(listener));
  } else if (frame.is<network::UsePolicy>()) {
    enforcer_.set_policy(frame.as<network::UsePolicy>().policy);
    keeper_->send(Done{});
  } else if (frame.is<network::UseHostPorts>()) {
    use_host_ports(frame.as<network::UseHostPorts>().host_ports);
    keeper_->send(Done{});
  } else if (frame.is<network::TakePort>()) {
    exposer_.take(frame.as<network::TakePort>(), keeper_->take_fd());
    keeper_->send(Done{});
  } else if (frame.is<network::DropPort>()) {
    exposer_.drop(frame.as<network::DropPort>().port);
    keeper_->send(Done{});
  } else {
    handle_client_request(frame, Channel(keeper_->take_fd()));
  }
}

void Relay::handle_client_request(const Frame& request, Channel client) {
  // A client may be slow to read, so each is served on a thread.
  const auto on_thread = [&](const std::function<void(Channel&)>& task) {
    clients_.start(
        [task, shared = std::make_shared<Channel>(std::move(client))] { task(*shared); });
  };
  const auto reply = [&](const auto& message) {
    on_thread([message](Channel& channel) { channel.send(message); });
  };
  try {
    if (request.is<network::Observe>()) {
      on_thread([this](Channel& channel) { observers_.serve(std::move(channel)); });
    } else if (request.is<network::OpenRoutesWithHeaders>()) {
      on_thread([this, headers = request.as<network::OpenRoutesWithHeaders>().headers,
                 listeners = std::make_shared<std::vector<Fd>>(
                     std::exchange(route_listeners_, {}))](Channel& channel) {
        serve_temporary_routes(channel, std::exchange(*listeners, {}), headers, enforcer_,
                               observers_, route_pool_);
      });
    } else {
      reply(network::RelayStatus{.refused = enforcer_.refusals(RefusalCause::policy),
                                 .exposed = exposer_.exposed(),
                                 .outages = enforcer_.refusals(RefusalCause::outage)});
    }
  } catch (const Error& error) {
    reply(Failure::of(error));
  }
}

bool Relay::start_serving(Listener::Kind kind, Fd client, std::uint16_t port) {
  if (kind == Listener::Kind::broker)
    return secret_pool_.serve(std::move(client), [this](const Fd& from) { broker_.serve(from); });
  if (kind == Listener::Kind::host_port) {
    return connections_.serve(std::move(client), [this,
                                                  target = host_ports_.at(port)](const Fd& from) {
      target.connections->serve(from, [&] { carry_to_loopback(from, target.host, connections_); });
    });
  }
  return connections_.serve(std::move(client), [this](const Fd& from) {
    carry_connection(enforcer_, forwarder_, from, connections_);
  });
}

void Relay::accept_client(const Listener& listener) {
  if (listener.kind == Listener::Kind::udp_proxy) {
    udp_.receive(listener.socket);
    return;
  }
  Fd client = accept_from(listener.socket);
  if (!client) return;
  const Endpoint wanted = local_endpoint(client);
  if (start_serving(listener.kind, std::move(client), wanted.port)) return;
  const auto name = FakeIpResolver::is_fake_ip(wanted.address)
                        ? enforcer_.resolver().name_of(wanted.address)
                        : std::nullopt;
  enforcer_.record_refusal(
      {"tcp", name.value_or(wanted.address.text()), wanted.port},
      "the sandbox has " + std::to_string(most_connections()) + " connections open");
}

/// The relay parses untrusted traffic, so it keeps no capability and no access to the user's files.
/// Under the keeper's id, its threads would also count towards the sandbox's limit on processes.
void drop_privileges(std::uint32_t id) {
  check(::setgroups(0, nullptr), "drop the caller's groups");
  check(::setresgid(id, id, id), "change the relay's group");
  check(::setresuid(id, id, id), "change the relay's user");
  check(::prctl(PR_SET_DUMPABLE, 0), "forbid core dumps");
}

void serve(Channel& keeper) {
  check(::prctl(PR_SET_NAME, network::kRelayProgram), "name the relay");
  check(::prctl(PR_SET_DUMPABLE, 0), "forbid core dumps");
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  check(::chdir("/"), "leave the store");
  std::signal(SIGPIPE, SIG_IGN);
  const auto config = keeper.expect<network::RelayConfig>();
  const network::RelaySecrets host = network::read_secrets_fd(keeper.take_fd());
  Fd network = keeper.take_fd();
  TrustedPeers peers(config.own_users.empty() ? Fd() : keeper.take_fd(), config.own_users);
  http::start_up();
  static auto& relay = *new Relay(keeper, config, host, network.get(), std::move(peers));
  network.reset();
  drop_privileges(config.id);
  relay.run();
}

}  // namespace
}  // namespace sandfork::relay

int main(int argc, char** argv) {
  using namespace sandfork;
  Channel keeper{Fd(network::kKeeperFd)};
  log_to_stderr();
  if (argc > 1) set_log_subject(argv[1]);  // The keeper passes the sandbox's id.
  try {
    relay::serve(keeper);
  } catch (...) {
    log_current_error();
    report_current_error(keeper);
  }
  ::_exit(EXIT_FAILURE);  // Other threads are still at work.
}
