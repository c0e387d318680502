#include "local/keeper/network_manager.hpp"

#include <algorithm>
#include <utility>

#include "api/values/network_layout.hpp"
#include "base/net/socket.hpp"
#include "local/common/isolation/id_range.hpp"
#include "local/common/network/namespace.hpp"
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

NetworkManager::NetworkManager(int relay_program, const OwnPeers& peers, int network,
                               const records::SandboxRecord& record, Fd envelope)
    : relay_program_(relay_program),
      peers_(&peers),
      network_(duplicate(network)),
      policy_(record.settings.network),
      host_ports_(record.settings.host_ports),
      secrets_(record.settings.secrets),
      envelope_(std::move(envelope)) {
  for (const records::PortRecord& port : record.exposed) {
    best_effort([&] {
      exposed_.emplace(port.port, Exposure{PortListener(port.host_port), port.any_user});
    });
  }
  if (is_open(policy_) || !host_ports_.empty() || !secrets_.empty())
    network::in_namespace(network_.get(), [this] { open_doors(); });
  // Now, so that it has read its certificates by the first request, and sees who connects to a port
  // before they close.
  if (!secrets_.empty() || !exposed_.empty()) with_relay([] {});
}

WaitContext NetworkManager::wait_context() {
  return {.deadline = deadline_after(std::chrono::seconds(30))};
}

void NetworkManager::open_doors() {
  if (is_open(policy_)) add_trap();
  network::add_broker_doors(doors_, secrets_.size());
  network::add_host_port_doors(doors_, host_ports_);
  update_routes();
}

void NetworkManager::add_trap() {
  std::vector<int> families = network::install_trap();
  std::vector<network::Listener> doors;
  network::add_trap_doors(doors, families);
  std::ranges::move(doors, std::back_inserter(doors_));
  families_ = std::move(families);
}

void NetworkManager::update_routes() const {
  network::set_routes(families_, is_open(policy_) && fault_.empty());
}

void NetworkManager::set_policy(const NetworkPolicy& policy, const std::function<void()>& record,
                                const TakeEnvelope& take_envelope) {
  const bool is_closed = !fault_.empty();
  if (is_closed) {
    envelope_ = take_envelope();
  } else if (is_open(policy) && families_.empty()) {
    network::in_namespace(network_.get(), [this] { add_trap(); });
  }
  record();
  policy_ = policy;
  fault_.clear();
  if (relay_) with_relay([this] { order(network::UsePolicy{{policy_}}); });
  closing_on_failure([&] {
    network::in_namespace(network_.get(), [&] { is_closed ? open_doors() : update_routes(); });
  });
  if (!exposed_.empty()) with_relay([] {});
}

void NetworkManager::set_host_ports(const std::vector<HostPort>& ports,
                                    const std::function<void()>& record) {
  std::vector<HostPort> added = ports;
  std::erase_if(added,
                [&](const HostPort& port) { return has_port_inside(host_ports_, port.inside); });
  std::vector<network::Listener> doors;
  network::in_namespace(network_.get(), [&] { network::add_host_port_doors(doors, added); });
  record();
  host_ports_ = ports;
  if (!fault_.empty()) return;  // All doors are made again when the network opens.
  std::erase_if(doors_, [&](const network::Listener& door) {
    return door.kind == network::Listener::Kind::host_port &&
           !has_port_inside(ports, local_endpoint(door.socket).port);
  });
  // The relay learns where the new doors lead before it gets them.
  if (relay_) with_relay([&] { order(network::UseHostPorts{to_map(ports)}); });
  std::ranges::move(doors, std::back_inserter(doors_));
  if (relay_) with_relay([] {});
}

records::PortRecord NetworkManager::expose(
    std::uint16_t port, const ExposeOptions& options, std::optional<std::uint16_t> earlier,
    const std::function<void(const records::PortRecord&)>& record) {
  with_relay([] {});
  const auto found = exposed_.find(port);
  const Exposure* old = found == exposed_.end() ? nullptr : &found->second;
  if (old != nullptr && options.until_stop) return {port, old->listener.host_port(), old->any_user};
  if (old == nullptr && exposed_.size() >= kMaxExposedPorts)
    fail(ErrorCode::exhausted, "a sandbox can have at most 256 exposed ports; close one");

  std::optional<PortListener> fresh;
  if (old == nullptr || (options.listen && options.listen != old->listener.host_port()))
    fresh.emplace(PortListener::at(options.listen, earlier));
  const PortListener& listener = fresh ? *fresh : old->listener;
  if (!options.any_user) OwnPeers::require_available(listener.socket());
  const records::PortRecord result{port, listener.host_port(), options.any_user};
  if (!options.until_stop) record(result);

  if (fresh) {
    close_port(port);
    exposed_.emplace(port, Exposure{std::move(*fresh)});
  } else if (old->any_user == options.any_user) {
    return result;
  }
  Exposure& exposure = exposed_.at(port);
  exposure.any_user = options.any_user;
  with_relay([&] { hand_over_port(port, exposure); });
  return result;
}

void NetworkManager::close_port(std::uint16_t port) {
  // The socket stays open until the relay has stopped waiting on it.
  const auto closing = exposed_.extract(port);
  if (closing && relay_) with_relay([&] { order(network::DropPort{port}); });
}

void NetworkManager::lend(const network::LendToHeaders& request, Channel& caller) {
  with_relay([] {});
  std::vector<network::Listener> doors;
  network::in_namespace(network_.get(),
                        [&] { network::add_lent_doors(doors, request.headers.size()); });
  // From here, so that the client need not wait for the relay to load.
  network::Lent lent;
  for (const network::Listener& door : doors)
    lent.ports.push_back(local_endpoint(door.socket).port);
  caller.send(lent, {}, wait_context());
  doors_ = std::move(doors);
  refer(request, caller);
}

void NetworkManager::watch(exec::PollSet& set) {
  if (relay_) {
    // It says nothing unasked but its last words.
    set.watch(channel_.fd(), POLLIN, [this] {
      best_effort([&] { with_relay([&] { channel_.expect<Done>(wait_context()); }); });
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
  for (const network::Listener& door : doors_)
    set.watch(door.socket.get(), POLLIN, [this] { best_effort([&] { with_relay([] {}); }); });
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
    hand_over_doors();
    action();
  });
}

void NetworkManager::start_relay() {
  constexpr int kProgramFd = network::kKeeperFd + 1;
  auto [ours, theirs] = make_socket_pair();
  relay_.emplace(Child::spawn({network::kRelayProgram}, {.fds = {{STDERR_FILENO, STDERR_FILENO},
                                                                 {network::kKeeperFd, theirs.get()},
                                                                 {kProgramFd, relay_program_}},
                                                         .env = std::vector<std::string>(),
                                                         .program = proc_path(kProgramFd)}));
  theirs.reset();
  channel_ = Channel(std::move(ours));
  network::Begin begin{.policy = {policy_}, .host_ports = to_map(host_ports_), .id = kRelayId};
  for (const Secret& secret : secrets_) begin.secrets.push_back({secret});
  const Fd envelope = std::exchange(envelope_, {});
  if (peers_->kernel() < 0) {
    channel_.send(begin, {envelope.get(), network_.get()}, wait_context());
  } else {
    begin.own_users = peers_->users();
    channel_.send(begin, {envelope.get(), network_.get(), peers_->kernel()}, wait_context());
  }
  for (const auto& [port, exposure] : exposed_) hand_over_port(port, exposure);
}

void NetworkManager::hand_over_port(std::uint16_t port, const Exposure& exposure) {
  order(network::TakePort{port, exposure.any_user}, {exposure.listener.socket().get()});
}

/// We keep no copy, so they close if it dies.
void NetworkManager::hand_over_doors() {
  for (const network::Listener& door : std::exchange(doors_, {}))
    channel_.send(network::TakeDoor{door.kind}, {door.socket.get()}, wait_context());
}

void NetworkManager::close(const std::string& cause) {
  fault_ =
      "the sandbox's network is closed: " + cause + "; set its policy again, or stop and start it";
  relay_.reset();
  channel_ = {};
  doors_.clear();
  // So that programs fail at once.
  best_effort([this] { network::in_namespace(network_.get(), [this] { update_routes(); }); });
  families_.clear();
}

}  // namespace sandfork::keeper
