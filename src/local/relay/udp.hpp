// Carries a sandbox's UDP datagrams, with a thread for each flow and for each DNS query.
#pragma once

#include <list>
#include <map>
#include <string_view>

#include "local/relay/policy_enforcer.hpp"
#include "local/relay/thread_pool.hpp"

namespace sandfork::relay {

class UdpProxy {
 public:
  /// Must run before the relay drops its privileges.
  UdpProxy(PolicyEnforcer& enforcer, int network);

  /// Takes one datagram from a socket of the transparent proxy. Only one thread may call this.
  void receive(const Fd& listener);

 private:
  struct Flow {
    Endpoint source;
    Endpoint destination;
    bool operator==(const Flow&) const = default;
  };
  struct OpenFlow {
    Flow flow;
    /// The socket to the flow's thread, which ends when it is closed.
    Fd queue;
  };

  void pass_on(const Flow& flow, std::string_view bytes);
  void carry(const Flow& flow, const Fd& queue);
  void reply(const Flow& flow, std::string_view bytes) const;

  PolicyEnforcer* enforcer_;
  /// The raw sockets that send replies into the sandbox, by address family.
  std::map<int, Fd> reply_sockets_;
  /// The open flows, with the most recently used first.
  std::list<OpenFlow> flows_;
  std::size_t most_flows_;
  /// This pool has spare room for the threads of flows that have just been dropped.
  ThreadPool flow_threads_;
  ThreadPool lookups_;
};

}  // namespace sandfork::relay
