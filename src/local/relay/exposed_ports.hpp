// Exposed ports: the relay carries connections from the host's loopback to the sandbox's.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/net/trusted_peers.hpp"
#include "local/common/network/protocol.hpp"
#include "local/relay/policy_enforcer.hpp"
#include "local/relay/thread_pool.hpp"

namespace sandfork::relay {

/// Only one thread may call this class.
class PortExposer {
 public:
  /// Must run before the relay drops its privileges. Refused clients are recorded in `enforcer`.
  PortExposer(int network, TrustedPeers peers, PolicyEnforcer& enforcer);

  /// `take` and `drop` both reset the connections that the port had.
  void take(const network::TakePort& request, Fd socket);
  void drop(std::uint16_t port);
  std::vector<network::Exposed> exposed() const;

 private:
  struct Listener {
    Fd socket;
    std::uint16_t host_port = 0;
    bool any_user = false;
    std::shared_ptr<ConnectionGroup> connections = std::make_shared<ConnectionGroup>();
  };

  [[noreturn]] void accept_for_ever();
  void accept_client(std::uint16_t port);

  Fd events_;
  TrustedPeers peers_;
  PolicyEnforcer* enforcer_;
  mutable std::mutex mutex_;
  /// The listeners on the host, by their port in the sandbox.
  std::map<std::uint16_t, Listener> listeners_;
  ThreadPool pool_;
};

}  // namespace sandfork::relay
