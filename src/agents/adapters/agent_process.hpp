#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sandfork/agent.hpp>

#include "agents/core/excerpt.hpp"
#include "base/json/json.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {

/// An agent's program that speaks in lines of JSON. Unless it has ended or was left running, it is
/// killed with this object, and so is all that it started.
class AgentProcess {
 public:
  /// `env` is laid over the context's.
  AgentProcess(TurnContext& context, std::string agent, const Command& command, Env env);
  AgentProcess(const AgentProcess&) = delete;
  AgentProcess& operator=(const AgentProcess&) = delete;
  ~AgentProcess();

  /// The same command under a shell, which `leave_running` needs.
  static Command leavable(std::vector<std::string> argv);

  void write(std::string_view bytes);
  void send(const Json& message) { write(message.dump() + "\n"); }
  void close_stdin() { process_.close_stdin(); }
  /// Says that the program has taken up its turn. If it ends before that, it failed to start.
  void note_start() { has_started_ = true; }

  /// Keeps each line as a frame, and returns the next that is an object. Fails if the program ends.
  Json next();
  /// The same, but returns nothing at the deadline.
  std::optional<Json> next_before(Deadline deadline);
  /// The same for an agent that has only background commands left. It also returns nothing if the
  /// turn's time runs out, and a wait that ends with no frame does not count as the agent's time.
  std::optional<Json> next_while_idle(Deadline deadline);
  /// After the turn was cut off: sends `request`, and hands over frames until `take` returns true
  /// or a few seconds have passed.
  void ask_at_the_end(const Json& request, const std::function<bool(const Json&)>& take);

  /// Closes its input, and lets it save its session and send its traces.
  void finish();
  /// Kills the program and its process group, before it can end the commands that it started.
  void kill_program();
  /// For a program without which those commands cannot live. It stays until the sandbox stops.
  void leave_running();

 private:
  std::optional<std::string> next_line(const WaitContext& wait_context);
  /// Returns false if the program is still running after `time`.
  bool await_exit(std::chrono::seconds time);

  TurnContext* context_;
  std::string agent_;
  Process process_;
  std::string unread_;
  /// Of `unread_`: where the next line starts, and up to where it has no end.
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
  Excerpt stderr_;
  bool has_started_ = false;
  bool has_finished_ = false;
};

/// An agent's state for as long as it waits for an answer, made at the prompt.
template <class Exchange, class... Arguments>
Exchange& exchange_in(TurnContext& context, const Arguments&... arguments) {
  if (!context.held) context.held = std::make_shared<Exchange>(context, arguments...);
  return *static_cast<Exchange*>(context.held.get());
}

}  // namespace sandfork::agents
