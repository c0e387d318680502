#pragma once

#include <list>

#include "local/keeper/activity.hpp"
#include "local/keeper/instance.hpp"
#include "local/keeper/lifetime.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::keeper {

/// Answers clients about one sandbox, on one thread.
class Server {
 public:
  Server(const store::Store& store, Instance& instance, Fd listener, SandboxStatus status);

  void add_caller(Channel caller);
  /// Returns once the sandbox needs no keeper: it is destroyed, or it is stopped and nothing will
  /// end it.
  void run();

 private:
  struct Call {
    Channel caller;
    bool answered = false;
    /// A request that has to wait for its turn. The channel is not read meanwhile.
    std::optional<Frame> waiting{};
  };

  bool is_needed() const;
  void turn();
  void stop_if_idle();
  void watch_lifetime(exec::PollSet& set);
  /// Whether it has to wait, as the request for the same action would.
  bool must_wait(Expiry::Action action) const;
  void set_expiry(const Expiry& expiry);
  /// Destroys, pauses or stops the sandbox if its lifetime calls for that now.
  void meet_lifetime();
  /// The same, for when no caller could hear of a failure. It is then tried again later.
  void meet_lifetime_unasked();
  void accept_callers();
  void attend(Call& call);
  bool must_wait(const Frame& request) const;
  void dispatch(const Frame& request, Channel& caller);
  /// For requests whose answer is `Done`. Returns false for any other.
  bool obey(const Frame& request, Channel& caller);
  /// Returns false if the request is not one that the network's side answers.
  bool serve_network(const Frame& request, Channel& caller);
  void require_started() const;
  void require_running() const;
  NetworkManager& require_uplink() const;

  void set_status(SandboxStatus status);
  void start(const TakeEnvelope& take_envelope);
  void stop();
  void pause();
  void resume();
  void destroy();
  void roll_back(const std::string& layer);
  records::SnapshotRecord snapshot(const TakeSnapshot& request);
  void hold_files(const store::HoldFiles& request, Channel& caller);
  void release_files_if_read();
  void thaw_unless_paused();

  const store::Store* store_;
  Instance* instance_;
  Activity activity_;
  Lifetime lifetime_;
  /// Set after a failure to do what the lifetime calls for.
  Deadline lifetime_retry_;
  Fd listener_;
  /// Unset once it is destroyed.
  std::optional<SandboxStatus> status_;
  Fd terminate_signal_;
  bool is_leaving_ = false;
  /// Unset while it is in use, or is to run for ever.
  Deadline idle_stop_;
  std::list<Call> calls_;
  /// The store helper that is reading the sandbox's files, if one is.
  Channel reader_;
  /// If a janitor is needed, the layer that it may merge.
  std::optional<std::string> for_janitor_;
};

}  // namespace sandfork::keeper
