#pragma once

#include <map>
#include <vector>

#include "network/protocol.hpp"
#include "relay/workers.hpp"

namespace sandfork::relay {

/// Carries connections from the host's loopback to the sandbox's. Only one thread may call it.
class Exposer {
 public:
  /// Needs the rights of the keeper.
  explicit Exposer(int network);

  network::Exposed expose(std::uint16_t port);
  std::vector<network::Exposed> exposed() const;

 private:
  struct Listener {
    std::uint16_t port = 0;
    Fd socket;
  };

  [[noreturn]] void accept_for_ever();

  Fd events_;
  std::map<std::uint16_t, Listener> listeners_;
  Workers workers_;
};

}  // namespace sandfork::relay
