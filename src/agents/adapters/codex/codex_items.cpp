// Converts codex's items, errors and usage to sandfork's.
#include <map>

#include "agents/adapters/codex/codex.hpp"
#include "agents/core/turn_ending.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

std::string without_case(const std::string& name) { return replace_all(lower_case(name), "_", ""); }

Json field(const Json& object, const std::string& name) {
  for (const auto& [key, value] : object.members()) {
    if (without_case(key) == without_case(name)) return value;
  }
  return {};
}

bool is_a(const Json& item, const std::string& type) {
  return without_case(item["type"].text()) == without_case(type);
}

/// Returns an item's tool calls: none if it uses no tool, and one for each file of a patch.
std::vector<Event> calls_in(const Json& item) {
  const std::string id = item["id"].text();
  const auto call = [&](const std::string& name, const Json& input) {
    return std::vector{tool_call(id, name, input)};
  };
  if (is_a(item, "command_execution"))
    return call("exec_command", Json::object({{"command", item["command"]}}));
  if (is_a(item, "mcp_tool_call"))
    return call("mcp__" + item["server"].text() + "__" + item["tool"].text(), item["arguments"]);
  if (is_a(item, "web_search")) return call("web_search", Json::object({{"query", item["query"]}}));
  if (is_a(item, "image_view")) return call("view_image", Json::object({{"path", item["path"]}}));
  if (is_a(item, "collab_agent_tool_call"))
    return call(item["tool"].text(), Json::object({{"prompt", item["prompt"]}}));
  if (is_a(item, "sub_agent_activity") && item["kind"] == "started")
    return call("spawn_agent", Json::object({{"task_name", item["agentPath"]}}));
  std::vector<Event> calls;
  if (!is_a(item, "file_change")) return calls;
  for (const Json& change : item["changes"].items()) {
    const Json kind = change["kind"].is_object() ? change["kind"]["type"] : change["kind"];
    calls.push_back(tool_call(id + "-" + std::to_string(calls.size() + 1), "apply_patch",
                              change.with({{"kind", kind}})));
    if (kind == "add") calls.back().tool = Tool::file_write;
  }
  return calls;
}

std::string output_of(const Json& item) {
  if (item["error"].is_object()) return item["error"]["message"].text();
  return item["result"].is_object() ? text_of_content(item["result"]["content"])
                                    : field(item, "aggregated_output").text();
}

}  // namespace

void CodexItems::start(const Json& item, const Emit& emit) {
  // A web search is reported when it completes, since its query is known only then.
  if (is_a(item, "web_search") || !started_.insert(item["id"].text()).second) return;
  for (Event& call : calls_in(item)) emit(std::move(call));
}

void CodexItems::complete(const Json& item, const Emit& emit) {
  using enum Event::Type;
  if (is_a(item, "agent_message")) emit({message, item["text"].text()});
  if (is_a(item, "context_compaction")) emit({compaction});
  if (is_a(item, "reasoning")) {
    const std::string text = item["text"].text() + join(item["summary"].texts(), "\n");
    if (!text.empty()) emit({thinking, text});
  }
  const bool has_started = started_.erase(item["id"].text()) != 0;
  const std::string output = output_of(item);
  const bool has_failed = item["status"] == "failed" || field(item, "exit_code").number() != 0;
  for (const Event& call : calls_in(item)) {
    if (!has_started) emit(call);
    emit(tool_result(
        call.id, output,
        item["status"] == "declined" ? Event::Outcome::rejected : failed_if(has_failed)));
  }
  note_skills_read(item["command"], output, emit);
}

Ending ending_of_codex_error(const Json& error) {
  using enum Ending;
  static const std::map<Ending, std::set<std::string>> names{
      {context, {"contextWindowExceeded"}},
      {refusal, {"cyberPolicy", "bioPolicy", "misalignmentPolicyViolation"}},
      {gave_up, {"tooManyDenials", "sessionBudgetExceeded"}},
      {outage,
       {"rateLimitExceeded", "serverOverloaded", "internalServerError", "flexUnavailable",
        "policyCapacityUnavailable"}},
      {fault, {"usageLimitExceeded", "unauthorized"}}};
  const Json info = error["codexErrorInfo"];
  for (const auto& [ending, known] : names) {
    if (known.contains(info.text())) return ending;
  }
  const std::string text = error["message"].text() + " " + error["additionalDetails"].text();
  // codex gives most kinds of error as a string, but a failed connection as an object, which may
  // hold `httpStatusCode`.
  for (const auto& [kind, details] : info.members()) {
    if (!details["httpStatusCode"].is_number()) continue;
    return ending_of_api_failure(static_cast<int>(details["httpStatusCode"].count()), text);
  }
  const Ending ending = ending_of_api_failure(0, text);
  return ending == fault && info.is_object() ? outage : ending;
}

TokenUsage codex_usage(const Json& usage) {
  const auto count = [&](const char* name) { return field(usage, name).count(); };
  TokenUsage result{count("input_tokens"), count("output_tokens"), count("cached_input_tokens"),
                    count("cache_write_input_tokens"), count("reasoning_output_tokens")};
  return result -= {.input_tokens = result.cache_read_tokens + result.cache_creation_tokens};
}

}  // namespace sandfork::agents
