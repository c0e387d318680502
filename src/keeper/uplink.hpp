#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "jobs/poll_set.hpp"
#include "network/protocol.hpp"
#include "store/records.hpp"

namespace sandfork::keeper {

/// Returns a sealed `HostSide`, or fails with why the client could make none.
using TakeEnvelope = std::function<Fd()>;

/// The doors of a running sandbox's network namespace, and the relay that serves them. The relay
/// starts when it is first needed, so a sandbox that uses no network pays for none; until then,
/// connections wait at the doors. If it dies, the network stays closed until a policy is set.
class Uplink {
 public:
  /// `relay_program` must outlive this. `envelope` is a sealed `HostSide`.
  Uplink(int relay_program, int network, const store::Settings& settings, Fd envelope);

  /// A failure up to the end of `record` changes nothing. A later one closes the network.
  void set_policy(const NetworkPolicy& policy, const std::function<void()>& record,
                  const TakeEnvelope& take_envelope);

  /// Why the network is closed. Empty if it is not.
  const std::string& fault() const { return fault_; }
  bool has_relay() const { return relay_.has_value(); }
  /// Leaves it to the relay to answer the caller.
  template <wire::Message M>
  void refer(const M& request, Channel& caller) {
    with_relay([&] { channel_.send(request, {caller.fd()}, patience()); });
    caller = {};
  }

  void lend(const network::Lend& request, Channel& caller);

  void watch(jobs::PollSet& set);

 private:
  static Patience patience();
  /// These three act on the namespace of the calling thread.
  void open_doors();
  void add_trap();
  void update_routes() const;
  void closing_on_failure(const std::function<void()>& action);
  void with_relay(const std::function<void()>& action);
  void start_relay();
  void hand_over_doors();
  void close(const std::string& cause);

  int relay_program_;
  Fd network_;
  NetworkPolicy policy_;
  std::vector<HostPort> host_ports_;
  std::vector<Secret> secrets_;
  Fd envelope_;
  /// Those that the relay does not have yet.
  std::vector<network::Door> doors_;
  /// Those that the trap catches, once there is one.
  std::vector<int> families_;
  std::optional<Child> relay_;
  Channel channel_;
  std::string fault_;
};

}  // namespace sandfork::keeper
