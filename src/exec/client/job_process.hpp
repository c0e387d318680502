// The client's side of the commands that a keeper or a guest runs.
#pragma once

#include <concepts>
#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "base/ipc/channel.hpp"
#include "exec/processes/protocol.hpp"

namespace sandfork::exec {

/// Opens channels to the process that runs a sandbox's commands, which is its keeper or its guest.
class SandboxConnection {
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

  /// Runs `action`, and turns a `Hangup` into an error that says what became of the sandbox.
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
  ~SandboxConnection() = default;

 private:
  virtual Error explain_hangup() const = 0;
};

/// A handle on one command. Each provider's subclass adds the way to write to its stdin.
class JobProcess : public ProcessDriver {
 public:
  /// Starts the command. `channel` must be newly opened from `connection`.
  JobProcess(const SandboxConnection& connection, Channel channel, const Command& command,
             const StartOptions& options);
  /// Attaches to a command that was started earlier.
  JobProcess(const SandboxConnection& connection, std::string id);
  JobProcess(const JobProcess&) = delete;
  JobProcess& operator=(const JobProcess&) = delete;
  ~JobProcess() override;

  std::string id() const override { return id_; }
  bool failed_to_start() const override { return failed_to_start_; }
  std::variant<Output, Exit> next(const ReadOptions& options) override;
  void kill() override;
  std::vector<Output> logs() override;
  void close_stdin() override;
  void resize(TerminalSize size) override;
  void signal(int number) override;

 protected:
  using Operation = ProcessRequest::Operation;

  const SandboxConnection& connection() const { return *connection_; }
  Channel& output_channel() { return output_channel_; }
  /// Sends a request about this process, and returns the channel once `Done` has come on it.
  Channel request(ProcessRequest message) const;
  std::variant<Output, Exit> decode(const Frame& frame);

 private:
  const SandboxConnection* connection_;
  std::string id_;
  /// The output's channel opens at the start if the options say so, or else at the first `next`.
  Channel output_channel_;
  bool failed_to_start_ = false;
  bool kill_with_handle_ = false;
};

/// Returns the options of the foreground process with which `run` is implemented.
StartOptions start_options_for(const RunOptions& options);
/// Passes an output event to its sink. For an exit event, it returns the exit.
std::optional<Exit> pass_on(const std::variant<Output, Exit>& event, const RunOptions& options);

std::vector<ProcessInfo> list_processes(const SandboxConnection& connection);

}  // namespace sandfork::exec
