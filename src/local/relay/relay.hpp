#pragma once

#include <map>
#include <memory>
#include <vector>

#include "local/common/network/host_side.hpp"
#include "local/relay/broker.hpp"
#include "local/relay/exposer.hpp"
#include "local/relay/udp.hpp"

namespace sandfork::relay {

/// Obeys the keeper, and hands what comes through the doors to other threads. Those use it, so it
/// must never be destroyed.
class Relay {
 public:
  /// Does all that needs the rights of the keeper.
  Relay(Channel& keeper, const network::Begin& begin, const network::HostSide& host, int network,
        OwnPeers peers);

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
  void obey(const Frame& frame);
  void answer(const Frame& request, Channel client);
  void admit(const network::Listener& door);

  Channel* keeper_;
  Gate gate_;
  Forwarder forwarder_;
  Observers observers_;
  Broker broker_;
  Datagrams datagrams_;
  Exposer exposer_;
  std::vector<network::Listener> doors_;
  /// For the `Lend` that comes next.
  std::vector<Fd> doors_to_lend_;
  /// By the port inside.
  std::map<std::uint16_t, HostPortTarget> host_ports_;
  Workers connections_;
  /// Reserves, so that the sandbox's other traffic cannot cut an agent off from its model.
  Workers for_secrets_;
  Workers for_loans_;
  Workers clients_;
};

}  // namespace sandfork::relay
