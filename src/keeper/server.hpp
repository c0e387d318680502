#pragma once

#include <list>

#include "keeper/activity.hpp"
#include "keeper/instance.hpp"

namespace sandfork::keeper {

/// Answers clients about one sandbox, on one thread.
class Server {
 public:
  enum class State : std::uint8_t { running, stopped, destroyed };

  Server(const store::Store& store, Instance& instance, Fd listener, State state);

  void add_caller(Channel caller);
  /// Returns once the sandbox needs no keeper: it is destroyed, or it is stopped and detached.
  void run();

 private:
  struct Call {
    Channel caller;
    bool answered = false;
  };

  bool is_needed() const;
  void turn();
  void accept_callers();
  void attend(Call& call);
  void dispatch(const Frame& request, Channel& caller);
  void require_running() const;

  void start();
  void stop();
  void destroy();
  void snapshot(const TakeSnapshot& request, Channel& caller);

  const store::Store* store_;
  Instance* instance_;
  Activity activity_;
  Fd listener_;
  State state_;
  /// Readable when the owner of a scoped sandbox has ended.
  Fd owner_;
  Fd terminate_signal_;
  std::list<Call> calls_;
  bool needs_janitor_ = false;
};

}  // namespace sandfork::keeper
