#include "agents/mock_model/model_wire.hpp"

#include <ctime>

#include "agents/core/turn_ending.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

using Members = std::vector<Json::Member>;

/// A response as one JSON document and as a stream of server-sent events.
struct ResponseForms {
  Json whole;
  std::string stream;

  void add(const std::string& type, const Members& members) {
    stream += "event: " + type + "\ndata: " + Json::object(members).with({{"type", type}}).dump() +
              "\n\n";
  }
};

std::string new_id(std::string_view prefix) { return replace_all(random_id(prefix), "-", "_"); }
std::uint64_t all_input(const TokenUsage& usage) {
  return usage.input_tokens + usage.cache_read_tokens + usage.cache_creation_tokens;
}
Json input_details(const TokenUsage& usage) {
  return Json::object({{"cached_tokens", usage.cache_read_tokens},
                       {"cache_write_tokens", usage.cache_creation_tokens}});
}

/// A protocol's names for the reasons to stop.
struct StopNames {
  const char* done;
  const char* tool;
  const char* refusal;
  const char* max_tokens;

  const char* of(const ModelReply& reply) const {
    if (reply.stop == ModelReply::Stop::refusal) return refusal;
    if (reply.stop == ModelReply::Stop::max_tokens) return max_tokens;
    return reply.tool.empty() ? done : tool;
  }
};

ResponseForms as_message(const Json& model, const ModelReply& reply) {
  const Json usage =
      Json::object({{"input_tokens", reply.usage.input_tokens},
                    {"cache_read_input_tokens", reply.usage.cache_read_tokens},
                    {"cache_creation_input_tokens", reply.usage.cache_creation_tokens},
                    {"output_tokens", reply.usage.output_tokens}});
  const Json start = Json::object({{"id", new_id("msg")},
                                   {"type", "message"},
                                   {"role", "assistant"},
                                   {"model", model},
                                   {"content", Json::array()},
                                   {"usage", usage.with({{"output_tokens", 0}})}});
  ResponseForms forms;
  std::vector<Json> blocks;
  const auto add_block = [&](const Json& block, const Json::Member& emptied, const Members& delta) {
    forms.add("content_block_start",
              {{"index", blocks.size()}, {"content_block", block.with({emptied})}});
    forms.add("content_block_delta", {{"index", blocks.size()}, {"delta", Json::object(delta)}});
    forms.add("content_block_stop", {{"index", blocks.size()}});
    blocks.push_back(block);
  };
  forms.add("message_start", {{"message", start}});
  if (!reply.text.empty())
    add_block(Json::object({{"type", "text"}, {"text", reply.text}}), {"text", ""},
              {{"type", "text_delta"}, {"text", reply.text}});
  if (!reply.tool.empty()) {
    add_block(Json::object({{"type", "tool_use"},
                            {"id", new_id("toolu")},
                            {"name", reply.tool},
                            {"input", reply.input}}),
              {"input", Json::object()},
              {{"type", "input_json_delta"}, {"partial_json", reply.input.dump()}});
  }
  const Json::Member reason{"stop_reason",
                            StopNames{"end_turn", "tool_use", "refusal", "max_tokens"}.of(reply)};
  forms.add("message_delta", {{"delta", Json::object({reason})}, {"usage", usage}});
  forms.add("message_stop", {});
  forms.whole = start.with({{"content", blocks}, reason, {"usage", usage}});
  return forms;
}

Json call_item(const ModelReply& reply) {
  const Json item = Json::object({{"id", new_id("fc")},
                                  {"call_id", new_id("call")},
                                  {"name", reply.tool},
                                  {"status", "completed"}});
  if (reply.input.is_text())
    return item.with({{"type", "custom_tool_call"}, {"input", reply.input}});
  Json call = item.with({{"type", "function_call"}, {"arguments", reply.input.dump()}});
  const std::size_t last = reply.tool.rfind("__");
  // codex has its tools for subagents in a namespace, which a script writes before a slash.
  if (const std::size_t slash = reply.tool.find('/'); slash != std::string::npos)
    return call.with(
        {{"namespace", reply.tool.substr(0, slash)}, {"name", reply.tool.substr(slash + 1)}});
  if (!reply.tool.starts_with("mcp__")) return call;
  return call.with({{"namespace", replace_all(reply.tool.substr(0, last), "-", "_")},
                    {"name", reply.tool.substr(last + 2)}});
}

ResponseForms as_response(const Json& model, const ModelReply& reply) {
  const Json start = Json::object({{"id", new_id("resp")},
                                   {"object", "response"},
                                   {"created_at", std::time(nullptr)},
                                   {"model", model},
                                   {"status", "in_progress"},
                                   {"output", Json::array()}});
  ResponseForms forms;
  std::vector<Json> items;
  forms.add("response.created", {{"response", start}});
  if (!reply.text.empty()) {
    const Json part = Json::object(
        {{"type", "output_text"}, {"text", reply.text}, {"annotations", Json::array()}});
    const Json item = Json::object({{"type", "message"},
                                    {"id", new_id("msg")},
                                    {"role", "assistant"},
                                    {"status", "completed"},
                                    {"content", Json::array({part})}});
    const Json place =
        Json::object({{"item_id", item["id"]}, {"output_index", 0}, {"content_index", 0}});
    forms.add("response.output_item.added",
              {{"output_index", 0}, {"item", item.with({{"content", Json::array()}})}});
    forms.add("response.content_part.added",
              place.with({{"part", part.with({{"text", ""}})}}).members());
    forms.add(
        "response.output_text.delta",
        place.with({{"delta", reply.text}, {"logprobs", Json::array()}, {"sequence_number", 0}})
            .members());
    forms.add("response.output_item.done", {{"output_index", 0}, {"item", item}});
    items.push_back(item);
  }
  if (!reply.tool.empty()) {
    const Json item = call_item(reply);
    for (const char* type : {"response.output_item.added", "response.output_item.done"})
      forms.add(type, {{"output_index", items.size()}, {"item", item}});
    items.push_back(item);
  }
  const Json usage =
      Json::object({{"input_tokens", all_input(reply.usage)},
                    {"input_tokens_details", input_details(reply.usage)},
                    {"output_tokens", reply.usage.output_tokens},
                    {"output_tokens_details", Json::object({{"reasoning_tokens", 0}})},
                    {"total_tokens", reply.usage.total_tokens()}});
  forms.whole = start.with({{"status", "completed"}, {"output", items}, {"usage", usage}});
  if (reply.stop == ModelReply::Stop::refusal) {
    const Json error = Json::object(
        {{"code", "cyber_policy"}, {"message", "This request was flagged by a safety filter."}});
    forms.whole = forms.whole.with({{"status", "failed"}, {"error", error}});
  } else if (reply.stop == ModelReply::Stop::max_tokens) {
    forms.whole =
        forms.whole.with({{"status", "incomplete"},
                          {"incomplete_details", Json::object({{"reason", "max_output_tokens"}})}});
  }
  forms.add("response." + forms.whole["status"].text(), {{"response", forms.whole}});
  return forms;
}

ResponseForms as_completion(const Json& model, const ModelReply& reply) {
  Json message = Json::object({{"role", "assistant"}, {"content", or_null(reply.text)}});
  if (!reply.tool.empty()) {
    const Json function = Json::object({{"name", reply.tool}, {"arguments", reply.input.dump()}});
    message = message.with({{"tool_calls", Json::array({Json::object({{"index", 0},
                                                                      {"id", new_id("call")},
                                                                      {"type", "function"},
                                                                      {"function", function}})})}});
  }
  const Json usage = Json::object({{"prompt_tokens", all_input(reply.usage)},
                                   {"prompt_tokens_details", input_details(reply.usage)},
                                   {"completion_tokens", reply.usage.output_tokens},
                                   {"total_tokens", reply.usage.total_tokens()}});
  const Json head = Json::object({{"id", random_id("chatcmpl")},
                                  {"object", "chat.completion.chunk"},
                                  {"created", std::time(nullptr)},
                                  {"model", model}});
  const Json::Member reason{"finish_reason",
                            StopNames{"stop", "tool_calls", "content_filter", "length"}.of(reply)};
  const auto choice = [](const Members& members) {
    return Json::Member{"choices", Json::array({Json::object(members).with({{"index", 0}})})};
  };
  ResponseForms forms{head.with({{"object", "chat.completion"},
                                 choice({{"message", message}, reason}),
                                 {"usage", usage}}),
                      ""};
  for (const Json& chunk : {head.with({choice({{"delta", message}})}),
                            head.with({choice({{"delta", Json::object()}, reason})}),
                            head.with({{"choices", Json::array()}, {"usage", usage}})})
    forms.stream += "data: " + chunk.dump() + "\n\n";
  forms.stream += "data: [DONE]\n\n";
  return forms;
}

/// OpenAI answers a request for compaction with one item, which only it can read.
ResponseForms as_compaction(const Json& model, const ModelReply& reply) {
  const Json item = Json::object(
      {{"type", "compaction"}, {"id", new_id("cmp")}, {"encrypted_content", reply.text}});
  ResponseForms forms{
      as_response(model, {.usage = reply.usage}).whole.with({{"output", Json::array({item})}}), ""};
  forms.add("response.output_item.done", {{"output_index", 0}, {"item", item}});
  forms.add("response.completed", {{"response", forms.whole}});
  return forms;
}

const char* error_type(int status) {
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 429: return "rate_limit_error";
    case 529: return "overloaded_error";
    default: return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

std::string failed_stream(const std::string& path, const Json& error) {
  if (path.ends_with("/chat/completions"))
    return "data: " + Json::object({{"error", error}}).dump() + "\n\n";
  ResponseForms forms;
  if (path.ends_with("/messages")) {
    forms.add("error", {{"error", error}});
  } else {
    const Json response = Json::object({{"id", new_id("resp")}, {"output", Json::array()}});
    forms.add("response.created", {{"response", response}});
    forms.add("response.failed",
              {{"response", response.with({{"status", "failed"}, {"error", error}})}});
  }
  return forms.stream;
}

decltype(&as_message) protocol_of(const std::string& path) {
  if (path.ends_with("/messages")) return as_message;
  if (path.ends_with("/responses")) return as_response;
  return path.ends_with("/chat/completions") ? as_completion : nullptr;
}

}  // namespace

bool is_model_path(const std::string& path) { return protocol_of(path) != nullptr; }

bool asks_for_compaction(const Json& request) {
  const std::vector<Json> input = request["input"].items();
  return !input.empty() && input.back()["type"] == "compaction_trigger";
}

http::Response model_response(const std::string& path, const Json& request,
                              const ModelReply& reply) {
  const auto protocol = asks_for_compaction(request) ? as_compaction : protocol_of(path);
  if (protocol == nullptr) return error_response(404, "a scripted model has nothing at " + path);
  const ResponseForms forms = protocol(request["model"], reply);
  if (request["stream"].is_true())
    return {.content_type = "text/event-stream", .body = forms.stream};
  return {.body = forms.whole.dump()};
}

http::Response error_response(int status, const std::string& message) {
  return failure_response("", {}, {status, message});
}

http::Response failure_response(const std::string& path, const Json& request,
                                const ModelFailure& failure) {
  // In Anthropic's streams the type is all that names an error.
  const Json error =
      Json::object({{"type", failure.status == 0 ? failure.code : error_type(failure.status)},
                    {"code", or_null(failure.code)},
                    {"message", failure.message}});
  http::Response response{.status = failure.status,
                          .body = Json::object({{"type", "error"}, {"error", error}}).dump()};
  if (failure.status == 0 && request["stream"].is_true()) {
    response = {.content_type = "text/event-stream", .body = failed_stream(path, error)};
  } else if (failure.status == 0) {
    response.status = ending_of_api_failure(0, error.dump()) == Ending::outage ? 503 : 400;
  }
  if (!failure.is_retryable) response.headers.emplace_back("x-should-retry", "false");
  if (failure.retry_after)
    response.headers.emplace_back(
        "Retry-After",
        std::to_string(std::chrono::ceil<std::chrono::seconds>(*failure.retry_after).count()));
  return response;
}

TokenUsage usage_on_the_wire(const Json& usage) {
  const auto either = [&](const char* name, const char* other) {
    return usage[usage[name].is_null() ? other : name];
  };
  const Json details = either("input_tokens_details", "prompt_tokens_details");
  TokenUsage result{
      either("input_tokens", "prompt_tokens").count(),
      either("output_tokens", "completion_tokens").count(), details["cached_tokens"].count(),
      details["cache_write_tokens"].count(),
      either("output_tokens_details", "completion_tokens_details")["reasoning_tokens"].count()};
  // OpenAI counts the cache's tokens among the input, and Anthropic beside it.
  result -= {.input_tokens = result.cache_read_tokens + result.cache_creation_tokens};
  return at_least(result,
                  {.cache_read_tokens = usage["cache_read_input_tokens"].count(),
                   .cache_creation_tokens = usage["cache_creation_input_tokens"].count(),
                   .reasoning_tokens = usage["output_tokens_details"]["thinking_tokens"].count()});
}

TokenUsage at_least(TokenUsage usage, TokenUsage floor) {
  floor.cost_usd.reset();
  return usage += floor -= usage;
}

double cost_of(const TokenUsage& usage, const Prices& prices) {
  const auto at = [](std::uint64_t tokens, double price) {
    return static_cast<double>(tokens) * price / 1e6;
  };
  return at(usage.input_tokens, prices.input) + at(usage.output_tokens, prices.output) +
         at(usage.cache_read_tokens, prices.cache_read.value_or(prices.input)) +
         at(usage.cache_creation_tokens, prices.cache_creation.value_or(prices.input));
}

}  // namespace sandfork::agents
