#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/net/own_peers.hpp"
#include "local/common/network/protocol.hpp"
#include "local/relay/connection_group.hpp"
#include "local/relay/gate.hpp"
#include "local/relay/workers.hpp"

namespace sandfork::relay {

/// Carries connections from the host's loopback to the sandbox's. Only one thread may call it.
class Exposer {
 public:
  /// Needs the rights of the keeper. `gate` is told whom it refuses.
  Exposer(int network, OwnPeers peers, Gate& gate);

  /// These two reset the connections that the port had.
  void take(const network::TakePort& terms, Fd socket);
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
  void admit(std::uint16_t port);

  Fd events_;
  OwnPeers peers_;
  Gate* gate_;
  mutable std::mutex mutex_;
  /// By the port inside.
  std::map<std::uint16_t, Listener> listeners_;
  Workers workers_;
};

}  // namespace sandfork::relay
