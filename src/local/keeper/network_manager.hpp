#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "base/errors.hpp"
#include "base/net/own_peers.hpp"
#include "base/net/port_listener.hpp"
#include "base/sys/process.hpp"
#include "exec/processes/poll_set.hpp"
#include "local/common/network/protocol.hpp"

namespace sandfork::keeper {

/// Returns a sealed `HostSide`, or fails with why the client could make none.
using TakeEnvelope = std::function<Fd()>;

/// The doors of a running sandbox's network namespace, its exposed ports, and the relay that serves
/// them. The relay starts when it is first needed, so a sandbox that uses no network pays for none;
/// until then, connections wait at the doors. If it dies, the network stays closed until a policy
/// is set.
class NetworkManager {
 public:
  /// `relay_program` and `peers` must outlive this. `envelope` is a sealed `HostSide`. An exposed
  /// port that another program has taken stays closed.
  NetworkManager(int relay_program, const OwnPeers& peers, int network,
                 const records::SandboxRecord& record, Fd envelope);

  /// In these three, a failure up to the end of `record` changes nothing. A later one closes the
  /// network.
  void set_policy(const NetworkPolicy& policy, const std::function<void()>& record,
                  const TakeEnvelope& take_envelope);
  void set_host_ports(const std::vector<HostPort>& ports, const std::function<void()>& record);
  /// `earlier` is the host's port that the sandbox's record has for this port.
  records::PortRecord expose(std::uint16_t port, const ExposeOptions& options,
                             std::optional<std::uint16_t> earlier,
                             const std::function<void(const records::PortRecord&)>& record);
  void close_port(std::uint16_t port);

  /// Why the network is closed. Empty if it is not.
  const std::string& fault() const { return fault_; }
  bool has_relay() const { return relay_.has_value(); }
  /// Leaves it to the relay to answer the caller.
  template <wire::Message M>
  void refer(const M& request, Channel& caller) {
    with_relay([&] { channel_.send(request, {caller.fd()}, wait_context()); });
    caller = {};
  }

  void lend(const network::LendToHeaders& request, Channel& caller);

  void watch(exec::PollSet& set);

 private:
  /// We keep each socket, so that no other program can take its port while the relay is down.
  struct Exposure {
    PortListener listener;
    bool any_user = false;
  };

  static WaitContext wait_context();
  /// These three act on the namespace of the calling thread.
  void open_doors();
  void add_trap();
  void update_routes() const;
  void closing_on_failure(const std::function<void()>& action);
  void with_relay(const std::function<void()>& action);
  void start_relay();
  void hand_over_doors();
  void hand_over_port(std::uint16_t port, const Exposure& exposure);
  template <wire::Message M>
  void order(const M& message, std::initializer_list<int> fds = {}) {
    channel_.send(message, fds, wait_context());
    channel_.expect<Done>(wait_context());
  }
  void close(const std::string& cause);

  int relay_program_;
  const OwnPeers* peers_;
  Fd network_;
  NetworkPolicy policy_;
  std::vector<HostPort> host_ports_;
  std::vector<Secret> secrets_;
  Fd envelope_;
  /// Those that the relay does not have yet.
  std::vector<network::Listener> doors_;
  /// By the port inside.
  std::map<std::uint16_t, Exposure> exposed_;
  /// Those that the trap catches, once there is one.
  std::vector<int> families_;
  std::optional<Child> relay_;
  Channel channel_;
  std::string fault_;
};

}  // namespace sandfork::keeper
