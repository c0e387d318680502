#include "local/keeper/network_manager.hpp"

#include <algorithm>
#include <utility>

#include "api/values/network_layout.hpp"
#include "base/log.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/network/listeners.hpp"
#include "local/common/network/transparent_proxy.hpp"

namespace sandfork::keeper {
namespace {

constexpr std::uint32_t kRelayId = isolation::outer_id(kRelayIdOffset);

using network::is_open;

network::HostPortMap to_map(const std::vector<HostPort>& ports) {
  network::HostPortMap map;
  for (const HostPort& port : ports) map.emplace_back(port.inside, port.host);
  return map;
}

bool has_port_inside(const std::vector<HostPort>& ports, std::uint16_t inside) {
  return std::ranges::count(ports, inside, &HostPort::inside) > 0;
}

}  // namespace

NetworkManager::NetworkManager(int relay_program, const TrustedPeers& peers, int network,
                               const records::SandboxRecord& record, Fd secrets_fd)
    : relay_program_(relay_program),
      peers_(&peers),
      network_(duplicate(network)),
      policy_(record.settings.network),
      host_ports_(record.settings.host_ports),
      secrets_(record.settings.secrets),
      secrets_fd_(std::move(secrets_fd)) {
  for (const records::PortRecord& port : record.exposed) {
    best_effort([&] {
      exposed_.emplace(port.port, ExposedListener{PortListener(port.host_port), port.any_user});
    });
  }
  if (is_open(policy_) || !host_ports_.empty() || !secrets_.empty())
    network::in_namespace(network_.get(), [this] { open_listeners(); });
  // The relay starts at once for secrets, to have read its certificates by the first request, and
  // for exposed ports, to see who owns a connection before it closes.
  if (!secrets_.empty() || !exposed_.empty()) with_relay([] {});
}

WaitContext NetworkManager::wait_context() {
  return {.deadline = deadline_after(std::chrono::seconds(30))};
}

void NetworkManager::open_listeners() {
  if (is_open(policy_)) add_transparent_proxy();
  network::add_broker_listeners(listeners_, secrets_.size());
  network::add_host_port_listeners(listeners_, host_ports_);
  update_routes();
}

void NetworkManager::add_transparent_proxy() {
  std::vector<int> families = network::install_transparent_proxy();
  std::vector<network::Listener> listeners;
  network::add_proxy_listeners(listeners, families);
  std::ranges::move(listeners, std::back_inserter(listeners_));
  families_ = std::move(families);
}

void NetworkManager::update_routes() const {
  network::set_routes(families_, is_open(policy_) && fault_.empty());
}

void NetworkManager::set_policy(const NetworkPolicy& policy, const std::function<void()>& record,
                                const TakeSecretsFd& take_secrets_fd) {
  const bool is_closed = !fault_.empty();
  if (is_closed) {
    secrets_fd_ = take_secrets_fd();
  } else if (is_open(policy) && families_.empty()) {
    network::in_namespace(network_.get(), [this] { add_transparent_proxy(); });
  }
  record();
  policy_ = policy;
  fault_.clear();
  if (relay_) with_relay([this] { ask_relay(network::UsePolicy{{policy_}}); });
  closing_on_failure([&] {
    network::in_namespace(network_.get(), [&] { is_closed ? open_listeners() : update_routes(); });
  });
  if (!exposed_.empty()) with_relay([] {});
}

void NetworkManager::set_host_ports(const std::vector<HostPort>& ports,
                                    const std::function<void()>& record) {
  std::vector<HostPort> added = ports;
  std::erase_if(added,
                [&](const HostPort& port) { return has_port_inside(host_ports_, port.inside); });
  std::vector<network::Listener> listeners;
  network::in_namespace(network_.get(),
                        [&] { network::add_host_port_listeners(listeners, added); });
  record();
  host_ports_ = ports;
  if (!fault_.empty()) return;  // All listeners are made again when the network opens.
  std::erase_if(listeners_, [&](const network::Listener& listener) {
    return listener.kind == network::Listener::Kind::host_port &&
           !has_port_inside(ports, local_endpoint(listener.socket).port);
  });
  // The relay learns where the new listeners lead before it gets them.
  if (relay_) with_relay([&] { ask_relay(network::UseHostPorts{to_map(ports)}); });
  std::ranges::move(listeners, std::back_inserter(listeners_));
  if (relay_) with_relay([] {});
}

records::PortRecord NetworkManager::expose(
    std::uint16_t port, const ExposeOptions& options, std::optional<std::uint16_t> earlier,
    const std::function<void(const records::PortRecord&)>& record) {
  with_relay([] {});
  const auto found = exposed_.find(port);
  const ExposedListener* old = found == exposed_.end() ? nullptr : &found->second;
  if (old != nullptr && options.until_stop) return {port, old->listener.host_port(), old->any_user};
  if (old == nullptr && exposed_.size() >= kMaxExposedPorts)
    fail(ErrorCode::exhausted, "a sandbox can have at most 256 exposed ports; close one");

  std::optional<PortListener> fresh;
  if (old == nullptr || (options.listen && options.listen != old->listener.host_port()))
    fresh.emplace(PortListener::at(options.listen, earlier));
  const PortListener& listener = fresh ? *fresh : old->listener;
  if (!options.any_user) TrustedPeers::require_available(listener.socket());
  const records::PortRecord result{port, listener.host_port(), options.any_user};
  if (!options.until_stop) record(result);

  if (fresh) {
    close_port(port);
    exposed_.emplace(port, ExposedListener{std::move(*fresh)});
  } else if (old->any_user == options.any_user) {
    return result;
  }
  ExposedListener& exposure = exposed_.at(port);
  exposure.any_user = options.any_user;
  with_relay([&] { hand_over_port(port, exposure); });
  return result;
}

void NetworkManager::close_port(std::uint16_t port) {
  // The socket stays open until the relay has stopped waiting on it.
  const auto closing = exposed_.extract(port);
  if (closing && relay_) with_relay([&] { ask_relay(network::DropPort{port}); });
}

void NetworkManager::open_temporary_routes(const network::OpenRoutesWithHeaders& request,
                                           Channel& caller) {
  with_relay([] {});
  std::vector<network::Listener> listeners;
  network::in_namespace(network_.get(),
                        [&] { network::add_route_listeners(listeners, request.headers.size()); });
  // The keeper answers, so that the client need not wait for the relay to load.
  network::RoutesOpened opened;
  for (const network::Listener& listener : listeners)
    opened.ports.push_back(local_endpoint(listener.socket).port);
  caller.send(opened, {}, wait_context());
  listeners_ = std::move(listeners);
  forward_to_relay(request, caller);
}

void NetworkManager::watch(exec::PollSet& set) {
  if (relay_) {
    // The relay writes unprompted only when it fails, so a readable channel means that it died.
    set.watch(channel_.fd(), POLLIN, [this] {
      succeeds([&] { with_relay([&] { channel_.expect<Done>(wait_context()); }); });
    });
    return;
  }
  // Without a relay, the clients of an exposed port would wait for ever.
  for (const auto& [port, exposure] : exposed_) {
    set.watch(exposure.listener.socket().get(), POLLIN, [this, inside = port] {
      const auto found = exposed_.find(inside);
      if (!relay_ && found != exposed_.end()) accept_from(found->second.listener.socket());
    });
  }
  for (const network::Listener& listener : listeners_)
    set.watch(listener.socket.get(), POLLIN, [this] { succeeds([&] { with_relay([] {}); }); });
}

void NetworkManager::closing_on_failure(const std::function<void()>& action) {
  try {
    if (fault_.empty()) action();
  } catch (const Hangup&) {
    close("its relay has ended");
  } catch (const std::exception& error) {
    close(error.what());
  }
  if (!fault_.empty()) fail(ErrorCode::unavailable, fault_);
}

void NetworkManager::with_relay(const std::function<void()>& action) {
  closing_on_failure([&] {
    if (!relay_) start_relay();
    hand_over_listeners();
    action();
  });
}

void NetworkManager::start_relay() {
  constexpr int kProgramFd = network::kKeeperFd + 1;
  auto [ours, theirs] = make_socket_pair();
  relay_.emplace(Child::spawn({network::kRelayProgram, log_subject()},
                              {.fds = {{STDERR_FILENO, STDERR_FILENO},
                                       {network::kKeeperFd, theirs.get()},
                                       {kProgramFd, relay_program_}},
                               .env = std::vector<std::string>(),
                               .program = proc_path(kProgramFd)}));
  theirs.reset();
  channel_ = Channel(std::move(ours));
  network::RelayConfig config{
      .policy = {policy_}, .host_ports = to_map(host_ports_), .id = kRelayId};
  for (const Secret& secret : secrets_) config.secrets.push_back({secret});
  const Fd secrets_fd = std::exchange(secrets_fd_, {});
  if (peers_->kernel() < 0) {
    channel_.send(config, {secrets_fd.get(), network_.get()}, wait_context());
  } else {
    config.own_users = peers_->users();
    channel_.send(config, {secrets_fd.get(), network_.get(), peers_->kernel()}, wait_context());
  }
  for (const auto& [port, exposure] : exposed_) hand_over_port(port, exposure);
}

void NetworkManager::hand_over_port(std::uint16_t port, const ExposedListener& exposure) {
  ask_relay(network::TakePort{port, exposure.any_user}, {exposure.listener.socket().get()});
}

/// The keeper keeps no copy of the listeners, so they close if the relay dies.
void NetworkManager::hand_over_listeners() {
  for (const network::Listener& listener : std::exchange(listeners_, {}))
    channel_.send(network::TakeListener{listener.kind}, {listener.socket.get()}, wait_context());
}

void NetworkManager::close(const std::string& cause) {
  fault_ =
      "the sandbox's network is closed: " + cause + "; set its policy again, or stop and start it";
  write_log(fault_);
  relay_.reset();
  channel_ = {};
  listeners_.clear();
  // Removing the routes makes connections fail at once.
  best_effort([this] { network::in_namespace(network_.get(), [this] { update_routes(); }); });
  families_.clear();
}

}  // namespace sandfork::keeper
