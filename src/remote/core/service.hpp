// The interface that Docker and each hosted service implement, which is called from any thread.
// Commands and files are left to the guest, and names and labels to the state store.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "base/sys/procfs.hpp"
#include "remote/core/api_client.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::remote {

/// The lifetime that is asked for a sandbox without a `ttl`, if the service needs one. Using the
/// sandbox renews it. It is the most that every service's cheapest plan allows.
inline constexpr std::chrono::minutes kLease{45};

/// Describes a new sandbox. It asks only for what the provider has declared.
struct SandboxSpec {
  /// Our id for the sandbox, of lower-case letters, digits and `-`. `list` must give it back.
  std::string tag{};
  /// An id of this machine and this state folder.
  std::string owner{};
  /// The service's id for a snapshot, or else its name for an image, or else neither.
  std::string snapshot{};
  std::string image{};
  NetworkPolicy network{};
  Limits limits{};
  /// The sandbox's `ttl`, or else `kLease`.
  std::chrono::seconds lifetime{};

  const std::string& snapshot_or_image() const { return snapshot.empty() ? image : snapshot; }
};

enum class State { changing, running, stopped, gone };

struct ServiceSandbox {
  std::string remote_id{};
  /// The tag is empty if the sandbox is not ours, or if the service keeps no tags.
  std::string tag{};
  State state = State::running;
};

struct OpenedPort {
  ExposedPort port{};
  /// The process that listens on this machine, if one does. It is ended when the sandbox stops.
  std::optional<ProcessIdentity> forwarder{};
  /// The port that the forwarder listens on.
  std::uint16_t host_port = 0;
};

/// The size and timing of round trips that suit a service.
struct Batching {
  /// The most input or output in one round trip.
  std::size_t size = 0;
  /// How long to gather output, in order to save a round trip.
  std::chrono::milliseconds linger{};
};

/// `remote_id` is what `create` returned. The default of an optional method fails with
/// `unsupported`, unless its comment says otherwise.
class Service : public Driver {
 public:
  /// Returns the service's HTTP client, which `RemoteSandbox::request` also uses.
  virtual const ApiClient& api() const = 0;

  /// Both checks fail with `unsupported` if the service cannot do exactly what is asked. They send
  /// nothing, and by default they pass.
  virtual void require_enforceable(const NetworkPolicy& policy) const;
  virtual void require_possible(const SandboxSpec& spec) const;

  /// Returns the remote id as soon as it is known, since a sandbox without one is hard to destroy.
  virtual std::string create(const SandboxSpec& spec) = 0;
  /// Returns when round trips can begin. By default, it waits until the sandbox is running.
  virtual void finish_creation(const std::string& remote_id, const SandboxSpec& spec,
                               const WaitContext& wait);
  virtual State state(const std::string& remote_id) = 0;
  /// Lists all of our sandboxes, and possibly others.
  virtual std::vector<ServiceSandbox> list() = 0;
  /// Finds what an unanswered `create` that was sent at `sent` has made. By default, it uses
  /// `list`.
  virtual std::vector<std::string> find_tagged(const std::string& tag, Time sent);
  /// Succeeds if it is gone.
  virtual void destroy(const std::string& remote_id) = 0;

  virtual Batching batching() const = 0;
  /// Takes a request to the guest, and returns its reply. The caller retries after `unavailable`.
  virtual guest::StreamReply round_trip(const std::string& remote_id,
                                        const guest::StreamRequest& request,
                                        const WaitContext& wait) = 0;
  /// Moves the service's deadline for the sandbox to `kLease` from now. The default does nothing.
  virtual void renew(const std::string& remote_id);

  /// `stop` gets a running sandbox, and `start` a stopped one. The caller waits for the change.
  virtual void stop(const std::string& remote_id);
  /// The spec's `network` is the present policy, and its `lifetime` is the time that is left.
  virtual void start(const std::string& remote_id, const SandboxSpec& spec);

  /// Returns the snapshot's id once it can be used. It may leave the sandbox stopped.
  virtual std::string snapshot(const std::string& remote_id, const std::string& tag);
  /// If this is false, a stopped sandbox is started for its snapshot.
  virtual bool snapshots_when_stopped() const { return false; }
  /// Succeeds if it is gone.
  virtual void delete_snapshot(const std::string& snapshot);

  virtual void set_network_policy(const std::string& remote_id, const NetworkPolicy& policy);
  virtual OpenedPort expose(const std::string& remote_id, std::uint16_t port);
  /// Replaces `expose` for a provider whose ports have the mode `loopback`. `earlier` is the host's
  /// port to try first if none is chosen.
  virtual OpenedPort forward(const std::string& remote_id, std::uint16_t port,
                             const ExposeOptions& options, std::optional<std::uint16_t> earlier);
  /// Returns the usage without `memory_kills`, which the guest counts.
  virtual Usage usage(const std::string& remote_id);

  /// Waits until the sandbox is in the wanted state. Fails if it is gone.
  void await(const std::string& remote_id, State wanted, const WaitContext& wait = {});
};

}  // namespace sandfork::remote
