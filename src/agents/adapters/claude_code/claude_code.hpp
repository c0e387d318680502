// Declares the parts of the claude-code adapter: reading its frames, and running a turn.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agents/core/definition.hpp"
#include "agents/core/events.hpp"

namespace sandfork::agents {

/// Turns the frames of one turn of claude-code, or of the Claude Agent SDK, into events.
class ClaudeFrames {
 public:
  /// `totals` is the session's usage before this turn.
  explicit ClaudeFrames(TokenUsage totals = {}) : totals_(totals) {}

  /// Returns true once the agent and its subagents are done. The end of a background command can
  /// wake the agent again.
  bool add(const Json& frame, const Emit& emit);
  void note_rejection(const std::string& call) { rejected_.insert(call); }
  /// Each takes the `session` of a `get_usage` response, from before and after the prompt.
  void start_from(const Json& session);
  void note_usage(const Json& session);

  bool is_done() const { return has_result_ && !is_running_ && !has_subagents_; }
  Ending ending() const { return ending_; }
  /// The ids of the commands and monitors that are running in the background.
  const std::set<std::string>& background_tasks() const { return background_tasks_; }
  /// Returns the turn's usage. The cost and output tokens lag until the next report of totals.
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
  /// The usage that this turn's own messages report.
  TokenUsage seen_;
  Ending ending_ = Ending::none;
  /// claude-code's name for the latest failure of the API.
  std::string api_error_;
  bool has_result_ = false;
  /// Whether the session says that it is running. Only newer versions report that, on request.
  bool is_running_ = false;
  bool has_subagents_ = false;
  std::set<std::string> background_tasks_;
  std::set<std::string> messages_;
  /// The input of each `Skill` call, kept until its result says whether the skill exists.
  std::map<std::string, Json> skill_calls_;
  std::set<std::string> rejected_;
};

/// How claude-code is started, and the MCP servers and plugins that it must then load.
struct ClaudeLaunch {
  std::vector<std::string> argv{};
  Env env{};
  std::string permission_mode{};
  std::vector<std::string> mcp_servers{};
  std::vector<std::string> plugins{};
  /// Whether the user's settings say if WebFetch is to check domains with Anthropic.
  bool sets_domain_check = false;
  std::chrono::milliseconds background_grace{};
};

/// Runs a turn. Each prompt gets a new process, which stays alive while it waits for an answer.
TurnStatus send_to_claude(const ClaudeLaunch& launch, TurnContext& context,
                          const std::vector<std::string>& skills);

}  // namespace sandfork::agents
