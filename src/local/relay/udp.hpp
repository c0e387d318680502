#pragma once

#include <list>
#include <map>
#include <string_view>

#include "local/relay/gate.hpp"
#include "local/relay/workers.hpp"

namespace sandfork::relay {

/// Carries a sandbox's UDP.
class Datagrams {
 public:
  /// Needs the rights of the keeper.
  Datagrams(Gate& gate, int network);

  /// Takes what waits at a trap. Only one thread may call this.
  void receive(const Fd& trap);

 private:
  struct Flow {
    Endpoint source;
    Endpoint destination;
    bool operator==(const Flow&) const = default;
  };
  struct OpenFlow {
    Flow flow;
    /// To the flow's thread, which ends when this is closed.
    Fd queue;
  };

  void pass_on(const Flow& flow, std::string_view bytes);
  void carry(const Flow& flow, const Fd& queue);
  void reply(const Flow& flow, std::string_view bytes) const;

  Gate* gate_;
  /// By address family.
  std::map<int, Fd> reply_sockets_;
  /// The one that was used last comes first.
  std::list<OpenFlow> flows_;
  std::size_t most_flows_;
  /// With room for those whose flow has just been dropped.
  Workers carriers_;
  Workers lookups_;
};

}  // namespace sandfork::relay
