// What Docker or a hosted service must do for us. Commands, processes and files are the guest's
// work; names, labels and cleaning up are the ledger's. Called from any thread.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "base/sys/procfs.hpp"
#include "remote/core/api.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::remote {

/// How long a service that wants a deadline is asked to keep a sandbox without a `ttl`. Use renews
/// it. It is the most that every service's cheapest plan allows.
inline constexpr std::chrono::minutes kLease{45};

/// For a new sandbox. It asks only for what the provider has declared.
struct Order {
  /// Our id for it: lower-case letters, digits and `-`. `list` is to give it back.
  std::string tag{};
  /// Stands for this machine and this ledger.
  std::string owner{};
  /// The service's id for a snapshot, or else its name for an image, or else neither.
  std::string snapshot{};
  std::string image{};
  NetworkPolicy network{};
  Limits limits{};
  /// Its `ttl`, or else `kLease`.
  std::chrono::seconds lifetime{};
};

enum class State { changing, running, stopped, gone };

struct Listed {
  std::string native{};
  /// Empty if it is not ours, or the service keeps none.
  std::string tag{};
  State state = State::running;
};

struct Exposure {
  ExposedPort port{};
  /// The process that listens on this machine, if one does. It is ended when the sandbox stops.
  std::optional<ProcessIdentity> forwarder{};
  /// The port that the forwarder listens on.
  std::uint16_t host_port = 0;
};

/// How exchanges suit a service.
struct Pace {
  /// The most input or output in one.
  std::size_t batch = 0;
  /// How long to gather output, in order to save a round trip.
  std::chrono::milliseconds linger{};
};

/// `native` is what `create` returned. A function with a default fails with `unsupported`, unless
/// it says otherwise.
class Service : public Driver {
 public:
  /// For `RemoteSandbox::request`.
  virtual const Api& api() const = 0;

  /// These two fail with `unsupported` if the service cannot do exactly that. They send nothing.
  /// Default: all is well.
  virtual void require_enforceable(const NetworkPolicy& policy) const;
  virtual void require_possible(const Order& order) const;

  /// Returns as soon as it knows the id, since what has none is hard to destroy.
  virtual std::string create(const Order& order) = 0;
  /// Returns when exchanges can begin. Default: waits until it is running.
  virtual void finish_creation(const std::string& native, const Order& order,
                               const WaitContext& wait_context);
  virtual State state(const std::string& native) = 0;
  /// At least all that are ours.
  virtual std::vector<Listed> list() = 0;
  /// What has come of an order that was sent at `sent` and not answered. Default: from `list`.
  virtual std::vector<std::string> find_tagged(const std::string& tag, Time sent);
  /// Succeeds if it is gone.
  virtual void destroy(const std::string& native) = 0;

  virtual Pace pace() const = 0;
  /// After `unavailable`, the caller tries again.
  virtual guest::Exchanged exchange(const std::string& native, const guest::Exchange& exchange,
                                    const WaitContext& wait_context) = 0;
  /// Moves the service's deadline for it to `kLease` from now. Default: there is none.
  virtual void renew(const std::string& native);

  /// These two get one that is in the other state. The caller waits for the change.
  virtual void stop(const std::string& native);
  /// The order's `network` is the present one, and its `lifetime` what is left.
  virtual void start(const std::string& native, const Order& order);

  /// Returns the snapshot's id once it can be used. It may leave the sandbox stopped.
  virtual std::string snapshot(const std::string& native, const std::string& tag);
  /// Default: false, so a stopped one is started for that.
  virtual bool snapshots_when_stopped() const { return false; }
  /// Succeeds if it is gone.
  virtual void delete_snapshot(const std::string& snapshot);

  virtual void set_network_policy(const std::string& native, const NetworkPolicy& policy);
  virtual Exposure expose(const std::string& native, std::uint16_t port);
  /// In place of `expose`, for a provider whose ports have the mode `loopback`. `earlier` is the
  /// host's port to try first if none is chosen.
  virtual Exposure forward(const std::string& native, std::uint16_t port,
                           const ExposeOptions& options, std::optional<std::uint16_t> earlier);
  /// Without `memory_kills`.
  virtual Usage usage(const std::string& native);

  /// Waits while it is changing, or still in the opposite state.
  void await(const std::string& native, State wanted, const WaitContext& wait_context = {});
};

}  // namespace sandfork::remote
