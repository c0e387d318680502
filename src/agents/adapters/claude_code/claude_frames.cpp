// Converts the frames of claude-code and of the Claude Agent SDK to events, usage and an ending.
#include <algorithm>

#include "agents/adapters/claude_code/claude_code.hpp"
#include "agents/core/turn_ending.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

using enum Event::Type;

/// Sums the usage by model, which includes subagents, unlike a result's `usage`.
TokenUsage totals_of(const Json& by_model, const Json& cost) {
  TokenUsage totals;
  for (const auto& [model, usage] : by_model.members())
    totals += {usage["inputTokens"].count(), usage["outputTokens"].count(),
               usage["cacheReadInputTokens"].count(), usage["cacheCreationInputTokens"].count(),
               usage["thinkingTokens"].count()};
  if (cost.is_number()) totals.cost_usd = cost.number();
  return totals;
}

/// Classifies a result that is an error. `api_error` comes from the message before it.
Ending ending_of_result(const Json& result, const std::string& api_error, const std::string& text) {
  const auto is_among = [](const std::string& name, std::initializer_list<const char*> names) {
    return std::ranges::find(names, name) != names.end();
  };
  const std::string reason = result["terminal_reason"].text();
  if (result["stop_reason"] == "refusal") return Ending::refusal;
  if (is_among(reason,
               {"prompt_too_long", "blocking_limit", "rapid_refill_breaker", "image_error"}))
    return Ending::context;
  if (result["subtype"].text().starts_with("error_max") ||
      is_among(reason, {"max_turns", "budget_exhausted", "malformed_tool_use_exhausted",
                        "structured_output_retry_exhausted", "stop_hook_prevented", "hook_stopped",
                        "conversation_ended"}))
    return Ending::gave_up;
  if (is_among(api_error, {"authentication_failed", "billing_error"})) return Ending::fault;
  const Ending ending =
      ending_of_api_failure(static_cast<int>(result["api_error_status"].count()), text);
  if (ending != Ending::fault) return ending;
  if (api_error == "max_output_tokens") return Ending::output;
  if (is_among(api_error, {"rate_limit", "overloaded", "server_error"})) return Ending::outage;
  // No request failed, so claude-code broke down in the middle of its work.
  const bool has_crashed = result["subtype"] == "error_during_execution" && api_error.empty() &&
                           result["num_turns"].count() > 0 && !reason.starts_with("aborted");
  return has_crashed ? Ending::crash : Ending::fault;
}

}  // namespace

bool ClaudeFrames::add(const Json& frame, const Emit& emit) {
  const std::string type = frame["type"].text();
  if (type == "result") add_result(frame, emit);
  if (type == "assistant") add_assistant(frame, emit);
  if (type == "user") add_results(frame, emit);
  if (type == "system") add_system(frame, emit);
  return is_done();
}

void ClaudeFrames::start_from(const Json& session) {
  if (session.is_object())
    totals_before_ = totals_ = totals_of(session["model_usage"], session["total_cost_usd"]);
}

void ClaudeFrames::note_usage(const Json& session) {
  if (session.is_object() && totals_before_)
    totals_ = totals_of(session["model_usage"], session["total_cost_usd"]);
}

TokenUsage ClaudeFrames::usage() const {
  if (!totals_before_) return seen_;
  TokenUsage usage = totals_;
  return at_least(usage -= *totals_before_, seen_);
}

void ClaudeFrames::add_assistant(const Json& frame, const Emit& emit) {
  // claude-code reports an API failure as an assistant's message, and the result repeats it.
  const bool is_a_subagents = frame["parent_tool_use_id"].is_text();
  if (!is_a_subagents) api_error_ = frame["error"].text();
  if (frame["error"].is_text()) return;
  // Each block of a message comes in a frame of its own, with the usage of the whole.
  if (messages_.insert(frame["message"]["id"].text()).second) {
    seen_ += usage_on_the_wire(frame["message"]["usage"]);
    ++seen_.requests;
  }
  for (const Json& block : frame["message"]["content"].items()) {
    const std::string type = block["type"].text();
    if (type == "text" && !is_a_subagents) emit({message, block["text"].text()});
    if (type == "thinking" && !is_a_subagents) emit({thinking, block["thinking"].text()});
    if (type != "tool_use") continue;
    if (block["name"] == "Skill") {
      skill_calls_[block["id"].text()] = block["input"];
    } else {
      emit(tool_call(block["id"].text(), block["name"].text(), block["input"]));
    }
  }
}

void ClaudeFrames::add_results(const Json& frame, const Emit& emit) {
  for (const Json& block : frame["message"]["content"].items()) {
    if (block["type"] != "tool_result") continue;
    const std::string id = block["tool_use_id"].text();
    const bool is_error = block["is_error"].is_true();
    if (const auto call = skill_calls_.extract(id)) {
      if (!is_error) {
        emit({.type = skill_loaded, .id = id, .name = call.mapped()["skill"].text()});
        continue;
      }
      emit(tool_call(id, "Skill", call.mapped()));
    }
    emit(tool_result(id, text_of_content(block["content"]),
                     rejected_.contains(id) ? Event::Outcome::rejected : failed_if(is_error)));
  }
}

void ClaudeFrames::add_system(const Json& frame, const Emit& emit) {
  const std::string subtype = frame["subtype"].text();
  if (subtype == "init") has_result_ = false;
  if (subtype == "session_state_changed") is_running_ = frame["state"] != "idle";
  if (subtype == "background_tasks_changed") note_tasks(frame["tasks"]);
  if (subtype == "compact_boundary")
    emit({compaction, frame["compact_metadata"]["trigger"].text()});
  if (subtype == "permission_denied") note_rejection(frame["tool_use_id"].text());
  if (subtype == "api_retry")
    emit({error, "a request to the model failed, and is tried again: " +
                     frame["error_status"].display() + " " + frame["error"].display()});
  if (subtype != "hook_response") return;
  const std::string output(trimmed(frame["output"].text()));
  if (frame["outcome"] == "error") {
    emit({error, "the agent's hook " + frame["hook_name"].text() + " failed: " + output});
  } else if (!output.empty()) {
    emit({context_injected, output});
  }
}

void ClaudeFrames::note_tasks(const Json& tasks) {
  bool has_subagents = false;
  background_tasks_.clear();
  for (const Json& task : tasks.items()) {
    if (task["ambient"].is_true()) continue;
    if (task["task_type"] == "local_agent" || task["task_type"] == "local_workflow") {
      has_subagents = true;
    } else {
      background_tasks_.insert(task["task_id"].text());
    }
  }
  // Once its subagents have ended, the agent reads their reports and gives another result. A
  // version that reports its state shows this through `is_running_`.
  if (has_subagents_ && !has_subagents && !is_running_) has_result_ = false;
  has_subagents_ = has_subagents;
}

void ClaudeFrames::add_result(const Json& result, const Emit& emit) {
  // An API error has the subtype `success`.
  const std::string subtype = result["subtype"].text();
  const bool is_error = result["is_error"].is_true() || subtype.starts_with("error");
  // A resumed session first emits an empty result about its last process's background commands.
  if (!is_error && result["origin"]["kind"] == "task-notification" && result["num_turns"] == 0 &&
      messages_.empty())
    return;
  has_result_ = true;

  const TokenUsage own = usage_on_the_wire(result["usage"]);
  TokenUsage totals = totals_of(result["modelUsage"], result["total_cost_usd"]);
  if (totals.total_tokens() == 0) totals += own;
  // The totals carry on from an earlier process if it saved them, and otherwise start again.
  if (!totals_before_)
    totals_before_ = totals.total_tokens() >= totals_.total_tokens() + own.total_tokens()
                         ? totals_
                         : TokenUsage();
  totals_ = totals;

  ending_ = Ending::none;
  if (!is_error) return;
  const std::string text = result["result"].text() + join(result["errors"].texts(), "; ");
  emit({error, text.empty() ? subtype : text});
  ending_ = ending_of_result(result, api_error_, text);
}

}  // namespace sandfork::agents
