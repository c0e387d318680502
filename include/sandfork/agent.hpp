// Installing an agent in a sandbox, and holding a conversation with it.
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

/// A hook is a shell command for the sandbox, or a callback, which fails by throwing.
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

/// A model's prices, in US dollars for a million tokens.
struct Prices {
  double input = 0;
  double output = 0;
  /// The two prices for cached tokens default to `input`.
  std::optional<double> cache_read{};
  std::optional<double> cache_creation{};
};

struct ModelOptions {
  /// The agent chooses the model and the reasoning effort that are left empty.
  std::string name{};
  std::string reasoning_effort{};
  /// The prices from which the cost is computed. Without them, only claude-code reports a cost.
  std::optional<Prices> prices{};
  /// `script` and `replay` answer in place of the model. `replay` takes what `record` wrote.
  std::filesystem::path script{};
  std::filesystem::path replay{};
  /// A file to which the model's answers are added.
  std::filesystem::path record{};
};

struct ConversationOptions {
  ModelOptions model{};
  /// A `Conversation::state` to carry on from, in a copy of its sandbox. No hook runs then.
  std::string resume{};
  /// Cancels the `post_setup` hooks.
  std::stop_token stop{};
};

struct TurnOptions {
  /// Kills the agent. The turn is then `failed`, and has the events and the usage so far.
  Timeout timeout{};
  /// Kills the agent too, but makes the turn `errored`.
  std::stop_token stop{};
  /// Receives each event as it happens, on the caller's thread.
  OnEvent on_event{};
  /// Variables for the agent's process.
  Env env{};
};

/// A conversation with an agent. One thread at a time may use it, and its sandbox must outlive it.
class Conversation {
 public:
  Conversation(Conversation&& other) noexcept;
  Conversation& operator=(Conversation&& other) noexcept;
  ~Conversation();

  /// Gives the agent a prompt, and waits for the end of the turn.
  Turn send(const std::string& prompt, const TurnOptions& options = {});
  /// Continues a turn that is `waiting`, with an answer to each of its requests.
  Turn respond(const std::vector<Answer>& answers, const TurnOptions& options = {});
  /// Makes the next prompt begin a new session of the agent, in the same sandbox.
  void start_over();
  /// Returns all that is needed, beside a snapshot of the sandbox, to carry on from here. It holds
  /// no key.
  std::string state() const;
  /// Runs the `pre_teardown` hooks, once. The destructor does too, but cannot report a failure.
  void close();

 private:
  friend class Agent;
  explicit Conversation(std::unique_ptr<agents::ConversationState> state);

  std::unique_ptr<agents::ConversationState> state_;
};

/// A template with an agent installed in it.
struct PreparedAgent {
  Snapshot snapshot{};
  /// The manifest of what was installed, which is also kept as `agent-setup.json`.
  JsonText setup{};
};

/// A coding agent. It is cheap to copy, and safe to share between threads.
class Agent {
 public:
  explicit Agent(std::shared_ptr<const agents::Definition> definition);

  const std::string& name() const;
  bool needs_sandbox() const;
  /// Fails as `start` would if a key or a file is missing, but needs no sandbox.
  void check(const ModelOptions& model) const;
  /// Returns the environment's template with the agent installed. The result is cached.
  PreparedAgent prepare(const Environment& environment, const TaskOptions& options = {}) const;
  /// Installs the agent in a sandbox that exists, unless exactly this installation is there
  /// already. Returns the manifest.
  JsonText install(const Sandbox& sandbox, const TaskOptions& options = {}) const;
  /// Starts a conversation in a sandbox that has the agent, and runs the `post_setup` hooks.
  Conversation start(const Sandbox& sandbox, const ConversationOptions& options = {}) const;
  /// Starts a conversation with an agent that needs no sandbox.
  Conversation start(const ConversationOptions& options = {}) const;

 private:
  friend struct agents::Definition;

  std::shared_ptr<const agents::Definition> definition_;
};

/// What an agent of your own gets for a turn. Your function sets `usage` and the fields after it.
struct TurnContext {
  /// Emits a whole turn, and adds its usage. Returns its status, for `send` to return.
  TurnStatus report(Turn turn);

  /// Null for an agent that needs no sandbox.
  const Sandbox* sandbox = nullptr;
  /// A turn has either a prompt, or the answers to the requests of a turn that was `waiting`.
  std::string prompt{};
  std::vector<Answer> answers{};
  std::string model{};
  std::string reasoning_effort{};
  /// The variables for the agent's process: those of its `ModelApi`, and where to send traces.
  Env env{};
  /// Triggered when the caller stops the turn, and at its timeout.
  std::stop_token stop{};

  std::function<void(Event)> emit{};
  std::function<void(std::string)> keep_frame{};
  /// All the tokens that were used since the prompt.
  TokenUsage usage{};
  /// A text that is kept from turn to turn, such as a session's id. It is part of
  /// `Conversation::state`.
  std::string memory{};
  /// An object that is kept for as long as the turn is `waiting`, such as a process.
  std::shared_ptr<void> held{};
  /// Why the turn did not complete, which then decides its status. Default: `gave_up` for a turn
  /// that is `failed`, and `fault` for one that is `errored`.
  Ending ended_by = Ending::none;
  /// The text that becomes `Turn::err`.
  std::string err{};
  /// Time that is left out of `Turn::duration`, because the agent had already finished.
  std::chrono::nanoseconds idle_time{};
};
/// Takes one turn for an agent of your own. An exception makes the turn `errored`.
using SendTurn = std::function<TurnStatus(TurnContext&)>;

/// How an agent reaches its model. The agent gets both variables, and the key stays on the host.
struct ModelApi {
  /// The two variables have these names in the sandbox, and are read under the same names on the
  /// host.
  std::string key_variable{};
  std::string base_url_variable{};
  std::string default_base_url{};
  /// `key` and `base_url` win over the host's variables. If there is a `default_base_url`, the key
  /// in the host's variable belongs to that vendor. It is then sent only there or to the URL in the
  /// host's other variable, and never to another `base_url`.
  std::string key{};
  std::string base_url{};
};

struct SandboxAgentOptions {
  /// The name follows the rules of `CreateOptions::name`.
  std::string name{};
  /// The steps that install the agent. They are cached, like the steps of an environment.
  std::vector<PrepareStep> install{};
  std::optional<ModelApi> api{};
  SendTurn send{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
};

/// Defines an agent of your own that works in a sandbox.
Agent define_sandbox_agent(SandboxAgentOptions options);
/// Defines an agent of your own that needs no sandbox, such as a service that runs elsewhere.
Agent define_agent(std::string name, SendTurn send);

}  // namespace sandfork
