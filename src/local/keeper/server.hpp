// The keeper's event loop, which serves the clients of one sandbox on one thread.
#pragma once

#include <list>

#include "local/keeper/activity.hpp"
#include "local/keeper/instance.hpp"
#include "local/keeper/lifetime.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::keeper {

class KeeperServer {
 public:
  KeeperServer(const store::Store& store, Instance& instance, Fd listener, SandboxStatus status);

  void add_caller(Channel caller) { calls_.push_back({std::move(caller)}); }
  /// Returns once the sandbox is destroyed, or is stopped with nothing that will destroy it. The
  /// result is the layer of a snapshot that background maintenance has not seen, or else is empty.
  std::string run();

 private:
  struct ClientCall {
    Channel caller;
    bool answered = false;
    /// A request that cannot be served yet. The channel is not read meanwhile.
    std::optional<Frame> waiting{};
  };

  bool is_needed() const;
  void poll_once();
  void request_maintenance();
  void start_maintenance_if_due();
  void stop_if_idle();
  void watch_lifetime(exec::PollSet& set);
  /// Whether an expiry action has to wait, as a client's request for the same action would.
  bool must_wait(Expiry::Action action) const;
  void set_expiry(const Expiry& expiry);
  /// Destroys, pauses or stops the sandbox if its lifetime calls for that now.
  void enforce_lifetime();
  /// Calls `enforce_lifetime` when no client could hear of a failure, which is logged and retried.
  void enforce_lifetime_or_retry();
  void accept_callers();
  void serve_call(ClientCall& call);
  /// Answers a waiting call whose client has stopped sending.
  static void cancel(ClientCall& call);
  bool must_wait(const Frame& request) const;
  /// Returns false if the sandbox's files are being copied for the request, which has to be served
  /// again afterwards. So do `snapshot` and `hold_files`.
  bool dispatch(const Frame& request, Channel& caller);
  /// Serves a request whose answer is `Done`. Returns false for any other.
  bool serve_action(const Frame& request, Channel& caller);
  /// Serves a request about the network that has an answer of its own. Returns false for any other.
  bool serve_network(const Frame& request, Channel& caller);
  void require_started() const;
  void require_running() const;
  NetworkManager& require_network_manager() const;

  void set_status(SandboxStatus status);
  void start(const TakeSecretsFd& take_secrets_fd);
  void stop();
  void pause();
  void resume();
  void destroy();
  void roll_back(const std::string& layer);
  bool snapshot(const TakeSnapshot& request, Channel& caller);
  bool hold_files(const store::HoldFiles& request, Channel& caller);
  void release_files_if_read();
  void thaw_unless_paused();

  const store::Store* store_;
  Instance* instance_;
  Activity activity_;
  Lifetime lifetime_;
  /// When to try again after `enforce_lifetime` has failed.
  Deadline lifetime_retry_;
  Fd listener_;
  /// The sandbox's status, or nothing once it is destroyed.
  std::optional<SandboxStatus> status_;
  Fd terminate_signal_;
  bool is_leaving_ = false;
  /// When the idle sandbox stops. Unset while it is in use, or if it has no idle time.
  Deadline idle_stop_;
  std::list<ClientCall> calls_;
  /// The store helper that is reading the sandbox's files, if one is.
  Channel reader_;
  /// Set if background maintenance is needed: the layer that it may merge, or an empty string.
  std::optional<std::string> pending_maintenance_;
  Deadline maintenance_due_;
};

}  // namespace sandfork::keeper
