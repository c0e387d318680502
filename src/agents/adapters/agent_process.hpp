// Runs an agent's program in the sandbox, and exchanges lines of JSON (frames) with it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sandfork/agent.hpp>

#include "agents/core/program_output.hpp"
#include "base/json/json.hpp"
#include "base/text/lines.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {

/// The destructor kills the program and all that it started, unless it ended or was left running.
class AgentProcess {
 public:
  /// Starts the program. The variables in `env` override those of the context.
  AgentProcess(TurnContext& context, std::string agent, const Command& command, Env env);
  AgentProcess(const AgentProcess&) = delete;
  AgentProcess& operator=(const AgentProcess&) = delete;
  ~AgentProcess();

  /// Wraps a command in a shell, which `leave_running` needs.
  static Command under_shell(std::vector<std::string> argv);

  void write(std::string_view bytes);
  void send(const Json& message) { write(message.dump() + "\n"); }
  void close_stdin() { process_.close_stdin(); }
  /// Records that the turn has begun. An exit before this call counts as a failure to start.
  void note_start() { has_started_ = true; }

  /// Records each line as a frame, and returns the next JSON object. Fails if the program ends.
  Json next();
  /// Works like `next`, but returns nothing at the deadline.
  std::optional<Json> next_before(Deadline deadline);
  /// Works like `next_before` for an agent that has only background commands left. It also returns
  /// nothing if the turn times out, and a wait with no frame is not counted as the agent's time.
  std::optional<Json> next_while_idle(Deadline deadline);
  /// Sends `request` after the turn was cancelled, and passes frames to `take` until that returns
  /// true or a few seconds have passed.
  void ask_after_cancel(const Json& request, const std::function<bool(const Json&)>& take);

  /// Closes the program's input, and gives it time to save its session and send its traces.
  void finish();
  /// Kills the program and its process group, before it can end the commands that it started.
  void kill_program();
  /// Leaves the program running until the sandbox stops, since its commands would die with it.
  void leave_running();

 private:
  std::optional<std::string> next_line(const WaitContext& wait_context);
  /// Returns false if the program is still running after `time`.
  bool await_exit(std::chrono::seconds time);

  TurnContext* context_;
  std::string agent_;
  Process process_;
  LineBuffer unread_;
  Excerpt stderr_;
  bool has_started_ = false;
  bool has_finished_ = false;
};

/// Returns the adapter's state, which is made at the prompt and kept while the agent awaits
/// answers.
template <class State, class... Arguments>
State& turn_state(TurnContext& context, const Arguments&... arguments) {
  if (!context.held) context.held = std::make_shared<State>(context, arguments...);
  return *static_cast<State*>(context.held.get());
}

}  // namespace sandfork::agents
