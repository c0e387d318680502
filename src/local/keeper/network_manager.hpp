// Manages a running sandbox's network: the listeners in its namespace, its exposed ports, and the
// relay that serves them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/net/trusted_peers.hpp"
#include "base/sys/process.hpp"
#include "exec/processes/poll_set.hpp"
#include "local/common/network/protocol.hpp"

namespace sandfork::keeper {

/// Returns the client's secrets descriptor, or fails with the reason why the client has none.
using TakeSecretsFd = std::function<Fd()>;

/// The relay starts when it is first needed, so a sandbox that uses no network pays for none; until
/// then, connections wait at the listeners. If the relay dies, the network stays closed until a
/// policy is set.
class NetworkManager {
 public:
  /// `relay_program` and `peers` must outlive this object. An exposed port that another program has
  /// taken stays closed.
  NetworkManager(int relay_program, const TrustedPeers& peers, int network,
                 const records::SandboxRecord& record, Fd secrets_fd);

  /// The next three methods call `record` to store the change. A failure up to the end of that call
  /// changes nothing, and a later one closes the network.
  void set_policy(const NetworkPolicy& policy, const std::function<void()>& record,
                  const TakeSecretsFd& take_secrets_fd);
  void set_host_ports(const std::vector<HostPort>& ports, const std::function<void()>& record);
  /// `earlier` is the host's port that the sandbox's record has for this port.
  records::PortRecord expose(std::uint16_t port, const ExposeOptions& options,
                             std::optional<std::uint16_t> earlier,
                             const std::function<void(const records::PortRecord&)>& record);
  void close_port(std::uint16_t port);

  /// Returns why the network is closed, or an empty string if it is not.
  const std::string& fault() const { return fault_; }
  bool has_relay() const { return relay_.has_value(); }
  /// Passes the request and the caller's channel to the relay, which answers it.
  template <wire::Message M>
  void forward_to_relay(const M& request, Channel& caller) {
    with_relay([&] { channel_.send(request, {caller.fd()}, wait_context()); });
    caller = {};
  }

  void open_temporary_routes(const network::OpenRoutesWithHeaders& request, Channel& caller);

  void watch(exec::PollSet& set);

 private:
  /// The keeper holds each socket, so that no other program can take its port while the relay is
  /// down.
  struct ExposedListener {
    PortListener listener;
    bool any_user = false;
  };

  static WaitContext wait_context();
  /// The next three methods act on the namespace of the calling thread.
  void open_listeners();
  void add_transparent_proxy();
  void update_routes() const;
  /// Runs `action`. If it fails, this closes the network, logs the cause, and throws.
  void closing_on_failure(const std::function<void()>& action);
  void with_relay(const std::function<void()>& action);
  void start_relay();
  void hand_over_listeners();
  void hand_over_port(std::uint16_t port, const ExposedListener& exposure);
  template <wire::Message M>
  void ask_relay(const M& message, std::initializer_list<int> fds = {}) {
    channel_.send(message, fds, wait_context());
    channel_.expect<Done>(wait_context());
  }
  void close(const std::string& cause);

  int relay_program_;
  const TrustedPeers* peers_;
  Fd network_;
  NetworkPolicy policy_;
  std::vector<HostPort> host_ports_;
  std::vector<Secret> secrets_;
  Fd secrets_fd_;
  /// The listeners that have not been handed to the relay yet.
  std::vector<network::Listener> listeners_;
  /// The exposed ports, by their number inside the sandbox.
  std::map<std::uint16_t, ExposedListener> exposed_;
  /// The address families that the transparent proxy covers, once it is installed.
  std::vector<int> families_;
  std::optional<Child> relay_;
  Channel channel_;
  std::string fault_;
};

}  // namespace sandfork::keeper
