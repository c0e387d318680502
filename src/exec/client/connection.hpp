#pragma once

#include <concepts>

#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// The way to the process that runs a sandbox's commands: its keeper, or its guest.
class Connection {
 public:
  /// Sends a request that needs the sandbox to be running, and returns the channel of its answer.
  template <wire::Message M>
  Channel ask(const M& request) const {
    return explaining_hangup([&] {
      Channel channel = connect();
      if (!channel) throw Hangup();
      channel.send(request);
      return channel;
    });
  }

  /// Runs `action`, and turns a `Hangup` into what became of the sandbox.
  template <std::invocable Action>
  std::invoke_result_t<Action> explaining_hangup(const Action& action) const {
    try {
      return action();
    } catch (const Hangup&) {
      throw explain_hangup();
    }
  }

  /// Returns a closed channel if nobody listens.
  virtual Channel connect() const = 0;

 protected:
  ~Connection() = default;

 private:
  virtual Error explain_hangup() const = 0;
};

}  // namespace sandfork::exec
