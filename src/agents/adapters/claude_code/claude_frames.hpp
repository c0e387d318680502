#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "agents/core/make_event.hpp"

namespace sandfork::agents {

/// Turns the frames of one turn of claude-code, or of the Claude Agent SDK, into events.
class ClaudeFrames {
 public:
  /// `totals` are those of the session before this turn.
  explicit ClaudeFrames(TokenUsage totals = {}) : totals_(totals) {}

  /// Returns true once the agent is done, and so are its subagents. A background command that ends
  /// can set it to work again.
  bool add(const Json& frame, const Emit& emit);
  void note_rejection(const std::string& call) { rejected_.insert(call); }
  /// These two take the `session` of an answer to `get_usage`: before the prompt, and after it.
  void start_from(const Json& session);
  void note_usage(const Json& session);

  bool is_done() const;
  Ending ending() const { return ending_; }
  /// The ids of the commands and monitors that are running in the background.
  const std::set<std::string>& background_tasks() const { return background_tasks_; }
  /// Between reports of the session's totals, it lacks the latest cost and output.
  TokenUsage usage() const;
  const TokenUsage& totals() const { return totals_; }

 private:
  void add_assistant(const Json& frame, const Emit& emit);
  void add_results(const Json& frame, const Emit& emit);
  void add_system(const Json& frame, const Emit& emit);
  void note_tasks(const Json& tasks);
  void add_result(const Json& result, const Emit& emit);

  /// The session's latest totals, and what they were before this turn, once that is known.
  TokenUsage totals_;
  std::optional<TokenUsage> totals_before_;
  /// What the messages of this turn say of themselves.
  TokenUsage seen_;
  Ending ending_ = Ending::none;
  /// claude-code's name for the latest failure of the API.
  std::string api_error_;
  bool has_result_ = false;
  /// It is set only by versions that report the session's state, and only when they are asked to.
  bool is_running_ = false;
  bool has_subagents_ = false;
  std::set<std::string> background_tasks_;
  std::set<std::string> messages_;
  /// The input of each call of `Skill`, until its result says whether there is one.
  std::map<std::string, Json> skill_calls_;
  std::set<std::string> rejected_;
};

}  // namespace sandfork::agents
