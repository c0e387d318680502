#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agents/conversation/access.hpp"
#include "agents/core/collector.hpp"
#include "agents/core/definition.hpp"

namespace sandfork::agents {

/// What a `Conversation` is inside.
class ConversationState {
 public:
  ConversationState(std::shared_ptr<const Definition> definition, const Sandbox* sandbox,
                    const ConversationOptions& options);
  ConversationState(const ConversationState&) = delete;
  ConversationState& operator=(const ConversationState&) = delete;
  ~ConversationState();

  void set_up(const std::stop_token& stop);
  Turn send(const std::string& prompt, const TurnOptions& options);
  Turn respond(const std::vector<Answer>& answers, const TurnOptions& options);
  void start_over();
  std::string state() const;
  void close();

 private:
  Turn take_turn(const std::vector<std::string>& said, const TurnOptions& options);
  TurnStatus ask_agent(const Env& env);
  void release(Collector& collector);
  void consult_broker(Collector& collector, const ModelWatch::Findings& findings);
  void run_hook(const std::string& list, const Hook& hook, const std::stop_token& stop) const;

  std::shared_ptr<const Definition> definition_;
  ModelSource model_;
  std::optional<Prices> prices_;
  std::vector<std::string> skills_;
  Position position_;
  /// It lasts from a prompt until the agent is no longer waiting.
  std::optional<Access> access_;
  TurnContext context_;
  /// What earlier turns have reported of `context_.usage`.
  TokenUsage reported_;
  std::vector<Event> requests_;
  /// Whether the agent has had a turn, in which it could change the sandbox.
  bool has_worked_ = false;
  bool owes_teardown_ = false;
  bool is_closed_ = false;
};

}  // namespace sandfork::agents
