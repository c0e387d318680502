// Installing an agent in a sandbox, and talking to it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/events.hpp>

namespace sandfork {

namespace agents {
struct Definition;
class ConversationState;
}  // namespace agents

/// A shell command for the sandbox, or a callback, which fails by throwing.
struct Hook {
  // NOLINTBEGIN(google-explicit-constructor): a list of commands and lambdas is the point.
  Hook(const char* text) : command(text) {}
  Hook(std::string text) : command(std::move(text)) {}
  template <std::invocable<const Sandbox&> Callback>
  Hook(Callback function) : callback(std::move(function)) {}
  // NOLINTEND(google-explicit-constructor)

  std::string command{};
  std::function<void(const Sandbox&)> callback{};
};

/// In US dollars for a million tokens.
struct Prices {
  double input = 0;
  double output = 0;
  /// Default: `input`.
  std::optional<double> cache_read{};
  std::optional<double> cache_creation{};
};

struct ModelOptions {
  /// Default, for these two: the agent's own.
  std::string name{};
  std::string reasoning_effort{};
  /// Of the agents that we know, only claude-code reports a cost without them.
  std::optional<Prices> prices{};
  /// A file that answers in place of the model: a script, or what `record` wrote.
  std::filesystem::path script{};
  std::filesystem::path replay{};
  /// A file to which the model's answers are added.
  std::filesystem::path record{};
};

struct ConversationOptions {
  ModelOptions model{};
  /// A `Conversation::state`, to carry on from it in a copy of its sandbox. No hook runs then.
  std::string resume{};
  /// For `post_setup`.
  std::stop_token stop{};
};

struct TurnOptions {
  /// These two kill the agent, and the turn has the events and the usage so far. It is `failed`
  /// after the first, and `errored` after the second.
  Timeout timeout{};
  std::stop_token stop{};
  /// Called on the caller's thread, as things happen.
  OnEvent on_event{};
  /// For the agent's process.
  Env env{};
};

/// For one thread at a time. Its sandbox must outlive it.
class Conversation {
 public:
  Conversation(Conversation&& other) noexcept;
  Conversation& operator=(Conversation&& other) noexcept;
  ~Conversation();

  Turn send(const std::string& prompt, const TurnOptions& options = {});
  /// After a turn that is `waiting`, with an answer to each of its requests.
  Turn respond(const std::vector<Answer>& answers, const TurnOptions& options = {});
  /// The next prompt begins a new session, in the same sandbox.
  void start_over();
  /// With a snapshot of the sandbox, all that is needed to carry on from here. It holds no key.
  std::string state() const;
  /// Runs the `pre_teardown` hooks, once. The destructor does too, but cannot report a failure.
  void close();

 private:
  friend class Agent;
  explicit Conversation(std::unique_ptr<agents::ConversationState> dialogue);

  std::unique_ptr<agents::ConversationState> dialogue_;
};

struct PreparedAgent {
  Snapshot snapshot{};
  /// The manifest, `agent-setup.json`.
  JsonText setup{};
};

/// Cheap to copy, and safe to share between threads.
class Agent {
 public:
  explicit Agent(std::shared_ptr<const agents::Definition> definition);

  const std::string& name() const;
  bool needs_sandbox() const;
  /// Fails as `start` would if a key or a file is missing, but needs no sandbox.
  void check(const ModelOptions& model) const;
  /// The environment's template with the agent installed, which is cached as that is.
  PreparedAgent prepare(const Environment& environment, const TaskOptions& options = {}) const;
  /// Into a sandbox that exists, unless exactly this is there already. Returns the manifest.
  JsonText install(const Sandbox& sandbox, const TaskOptions& options = {}) const;
  /// In a sandbox that has the agent. Runs the `post_setup` hooks.
  Conversation start(const Sandbox& sandbox, const ConversationOptions& options = {}) const;
  /// For an agent that needs none.
  Conversation start(const ConversationOptions& options = {}) const;

 private:
  friend struct agents::Definition;

  std::shared_ptr<const agents::Definition> definition_;
};

/// What an agent of your own gets for a turn.
struct TurnContext {
  /// Emits a whole turn, and adds its usage. Returns its status, for `send` to return.
  TurnStatus report(Turn turn);

  /// Null for an agent that needs none.
  const Sandbox* sandbox = nullptr;
  /// One of these two.
  std::string prompt{};
  std::vector<Answer> answers{};
  std::string model{};
  std::string reasoning_effort{};
  /// For the agent's process: the variables of its `ModelApi`, and where to send traces.
  Env env{};
  /// Triggered at the timeout too.
  std::stop_token stop{};

  std::function<void(Event)> emit{};
  std::function<void(std::string)> keep_frame{};
  /// Yours to set: all that was used since the prompt.
  TokenUsage usage{};
  /// Yours from turn to turn, such as a session's id. It is part of `Conversation::state`.
  std::string memory{};
  /// Yours for as long as the turn is `waiting`, such as a process.
  std::shared_ptr<void> held{};
  /// Yours to set when the turn does not complete. It then decides the status. Default: `gave_up`
  /// for a turn that is `failed`, and `fault` for one that is `errored`.
  Ending ended_by = Ending::none;
  /// Yours to set: it becomes `Turn::err`.
  std::string err{};
  /// Yours to set: time that is left out of `Turn::duration`, since the agent was already done.
  std::chrono::nanoseconds idle_time{};
};
/// What it throws makes the turn `errored`.
using SendTurn = std::function<TurnStatus(TurnContext&)>;

/// How an agent reaches its model. It gets both variables, and the key stays on the host.
struct ModelApi {
  /// Also the host's variables that they are read from.
  std::string key_variable{};
  std::string base_url_variable{};
  std::string default_base_url{};
  /// These two win over the host's variables. With a `default_base_url`, the key in the variable is
  /// that vendor's: it goes there, or to the URL in the other variable, and to no other `base_url`.
  std::string key{};
  std::string base_url{};
};

struct SandboxAgentOptions {
  /// As for a sandbox.
  std::string name{};
  /// Cached, like the steps of an environment.
  std::vector<PrepareStep> install{};
  std::optional<ModelApi> api{};
  SendTurn send{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
};

Agent define_sandbox_agent(SandboxAgentOptions options);
/// One that needs no sandbox, such as a service that is running somewhere.
Agent define_agent(std::string name, SendTurn send);

}  // namespace sandfork
