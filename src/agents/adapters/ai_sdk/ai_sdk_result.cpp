// Converts a result of the AI SDK's `generateText` or `streamText`, of any version, to a turn.
#include <map>
#include <set>

#include <sandfork/remote_agents.hpp>

#include "agents/core/events.hpp"
#include "agents/core/turn_ending.hpp"

namespace sandfork {
namespace {

using namespace agents;

Json first_of(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!object[key].is_null()) return object[key];
  }
  return {};
}

std::vector<Json> parts_of(const Json& step) {
  if (step["content"].is_array()) return step["content"].items();
  std::vector<Json> parts{Json::object({{"type", "reasoning"}, {"text", step["reasoningText"]}})};
  for (const Json& call : step["toolCalls"].items())
    parts.push_back(call.with({{"type", "tool-call"}}));
  for (const Json& result : step["toolResults"].items())
    parts.push_back(result.with({{"type", "tool-result"}}));
  parts.push_back(Json::object({{"type", "text"}, {"text", step["text"]}}));
  return parts;
}

/// Returns the tool results as the model received them. Version 6 has them in the last step's
/// `response`, and version 7 spreads them over the steps, after some initial messages.
std::vector<Json> results_for_model(const Json& result, const std::vector<Json>& steps) {
  std::vector<Json> lists{result["responseMessages"], result["initialResponseMessages"],
                          result["response"]["messages"]};
  for (const Json& step : steps) lists.push_back(step["response"]["messages"]);
  std::set<std::string> seen;
  std::vector<Json> results;
  for (const Json& messages : lists) {
    for (const Json& message : messages.items()) {
      for (const Json& part : message["content"].items()) {
        if (part["type"] == "tool-result" && seen.insert(part["toolCallId"].text()).second)
          results.push_back(part);
      }
    }
  }
  return results;
}

Event event_of(const Json& result) {
  const std::string type = result["output"]["type"].text();
  const Json value = first_of(result["output"], {"value", "reason"});
  return tool_result(
      result["toolCallId"].text(), type == "content" ? text_of_content(value) : value.display(),
      type == "execution-denied" ? Event::Outcome::rejected : failed_if(type.starts_with("error")));
}

/// `told` maps the id of each call to the text that the model received as its result.
void add_part(const Json& part, const std::map<std::string, std::string>& told,
              TurnCollector& collector) {
  const std::string type = part["type"].text();
  const std::string id = part["toolCallId"].text();
  const std::string text = part["text"].text();
  if (type == "text" && !text.empty()) collector.add({Event::Type::message, text});
  if (type == "reasoning" && !text.empty()) collector.add({Event::Type::thinking, text});
  if (type == "tool-call")
    collector.add(tool_call(id, part["toolName"].text(), first_of(part, {"input", "args"})));
  if (type == "tool-result")
    collector.add(
        tool_result(id, first_of(part, {"output", "result"}).display(), Event::Outcome::completed));
  if (type == "tool-error") {
    // `JSON.stringify` drops the message of an `Error`.
    const bool is_told = !part["error"].is_text() && told.contains(id);
    collector.add(
        tool_result(id, is_told ? told.at(id) : part["error"].display(), Event::Outcome::failed));
  }
  if (type == "tool-approval-response" && !part["approved"].is_true())
    collector.add(tool_result(part["toolCall"]["toolCallId"].text(), part["reason"].text(),
                              Event::Outcome::rejected));
  if (type != "tool-approval-request" || part["isAutomatic"].is_true()) return;
  collector.add(approval_request(part["approvalId"].text(), part["toolCall"]["toolName"].text(),
                                 part["toolCall"]["input"]));
  collector.turn.status = TurnStatus::waiting;
}

void add_parts(const std::vector<Json>& parts, const std::vector<Json>& results,
               TurnCollector& collector) {
  std::set<std::string> in_steps;
  for (const Json& part : parts) in_steps.insert(part["toolCallId"].text());
  std::map<std::string, std::string> told;
  for (const Json& result : results) {
    Event event = event_of(result);
    // A call that the user approved or denied ends before the first step.
    if (in_steps.contains(event.id))
      told[event.id] = std::move(event.text);
    else
      collector.add(std::move(event));
  }
  for (const Json& part : parts) add_part(part, told, collector);
}

TokenUsage usage_of(const Json& usage) {
  const Json details = usage["inputTokenDetails"];
  TokenUsage result{
      first_of(usage, {"inputTokens", "promptTokens"}).count(),
      first_of(usage, {"outputTokens", "completionTokens"}).count(),
      std::max(usage["cachedInputTokens"].count(), details["cacheReadTokens"].count()),
      details["cacheWriteTokens"].count(),
      std::max(usage["reasoningTokens"].count(),
               usage["outputTokenDetails"]["reasoningTokens"].count())};
  return result -= {.input_tokens = result.cache_read_tokens + result.cache_creation_tokens};
}

}  // namespace

Turn turn_from_ai_sdk(const JsonText& text) {
  const Json result = Json::parse(text);
  if (!result.is_object()) fail_input("a result of the AI SDK must be a JSON object");
  const std::vector<Json> steps =
      result["steps"].items().empty() ? std::vector{result} : result["steps"].items();
  std::vector<Json> parts;
  TokenUsage of_steps;
  for (const Json& step : steps) {
    std::ranges::move(parts_of(step), std::back_inserter(parts));
    of_steps += usage_of(step["usage"]);
  }
  const OnEvent nobody;
  TurnCollector collector(nobody);
  collector.add_frame(text);
  add_parts(parts, results_for_model(result, steps), collector);
  if (const auto ended = ending_of_finish_reason(steps.back()["finishReason"].text()))
    collector.add_error(ended->what(), ended->ending());
  // `usage` may cover only the last step, so it is the last resort.
  collector.turn.usage =
      result["totalUsage"].is_object() ? usage_of(result["totalUsage"]) : of_steps;
  if (collector.turn.usage.total_tokens() == 0) collector.turn.usage = usage_of(result["usage"]);
  collector.turn.usage.requests = steps.size();
  return std::move(collector.turn);
}

}  // namespace sandfork
