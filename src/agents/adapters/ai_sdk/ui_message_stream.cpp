// Implements the agent that is an HTTP endpoint with the AI SDK's UI message stream protocol.
#include <sandfork/remote_agents.hpp>

#include "agents/adapters/agent_table.hpp"
#include "agents/adapters/ai_sdk/ui_message.hpp"
#include "agents/core/events.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/http/fetch.hpp"
#include "base/ids.hpp"
#include "base/text/lines.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

using namespace agents;

Ending ending_of(const http::StatusError& error) {
  constexpr int kTooLarge = 413;
  constexpr int kTooManyRequests = 429;
  if (error.status() == kTooManyRequests) return Ending::outage;
  if (error.status() == kTooLarge) return Ending::context;
  return ending_of_sdk_error(error.what(),
                             http::is_transient(error.status()) ? Ending::outage : Ending::fault);
}

/// Reads server-sent events, each of which the AI SDK writes as one line.
class ChunkReader {
 public:
  ChunkReader(const UiMessageStreamOptions& options, TurnContext& context, UiMessage& message)
      : options_(&options), context_(&context), message_(&message) {}

  /// Posts the request and reads up to `[DONE]`, whether or not the server then hangs up. Throws
  /// `TurnEnded` unless the turn is complete or waits for an approval.
  void receive(const std::string& request) {
    const std::string failure = "cannot talk to " + without_query(options_->url) + ": ";
    try {
      http::post_json(options_->url, options_->headers, request,
                      [this](std::string_view bytes) { add(bytes); }, {.stop = context_->stop});
      // A truncated last line is a broken connection, not a protocol error.
      is_last_line_ = true;
      add_line(lines_.take_rest());
    } catch (const TurnEnded& ended) {
      throw TurnEnded(ended.ending(), without_keys(ended.what()));
    } catch (const http::StatusError& error) {
      throw TurnEnded(ending_of(error), failure + error.what(), error.retry_after());
    } catch (const Error& error) {
      if (!is_done_)
        throw TurnEnded(error.retryable() ? Ending::outage : Ending::fault, failure + error.what());
    }
    if (!has_chunk_)
      throw TurnEnded(Ending::fault, failure + "the response had no chunk of a UI message stream");
    if (!is_done_ && !finish_reason_)
      throw TurnEnded(Ending::outage,
                      failure + "the stream broke off, without a `finish` chunk or [DONE]");
    if (const auto ended = ending_of_finish_reason(finish_reason_.value_or("")))
      throw TurnEnded(*ended);
  }

 private:
  void add(std::string_view bytes) {
    lines_.add(bytes);
    while (const auto line = lines_.take_line()) add_line(*line);
    if (lines_.size() > kMaxTurnBytes) fail_too_much_output();
  }

  void add_line(std::string_view line) {
    constexpr std::string_view kData = "data:";
    if (trimmed(line).empty()) return;
    context_->keep_frame(without_keys(std::string(line)));
    if (!line.starts_with(kData)) return;
    const std::string_view data = trimmed(line.substr(kData.size()));
    is_done_ = data == "[DONE]";
    if (is_done_) fail(ErrorCode::cancelled, "the stream is over");
    const Json chunk = Json::parse(data);
    if (chunk.is_null() && has_chunk_ && !data.empty() && !is_last_line_)
      throw TurnEnded(Ending::crash, "the server sent a chunk that is not JSON");
    add_chunk(chunk);
  }

  void add_chunk(const Json& chunk) {
    has_chunk_ = message_->add(chunk) || has_chunk_;
    if (chunk["type"] == "finish" && (!finish_reason_ || chunk["finishReason"].is_text()))
      finish_reason_ = chunk["finishReason"].text();
    // The SDK sends this chunk when a call of the model fails, and by default hides the cause.
    if (chunk["type"] == "error") {
      const std::string text = chunk["errorText"].text();
      throw TurnEnded(ending_of_sdk_error(text, Ending::outage),
                      text.empty() ? "the server sent an error with no text" : text);
    }
    if (chunk["type"] == "abort") {
      const std::string reason = chunk["reason"].text();
      throw TurnEnded(Ending::gave_up,
                      "the server gave up" + (reason.empty() ? "" : ": " + reason));
    }
  }

  std::string without_keys(std::string text) const {
    return http::without_keys(std::move(text), options_->url, options_->headers);
  }

  const UiMessageStreamOptions* options_;
  TurnContext* context_;
  UiMessage* message_;
  LineBuffer lines_;
  std::optional<std::string> finish_reason_;
  bool has_chunk_ = false;
  bool is_last_line_ = false;
  bool is_done_ = false;
};

TurnStatus send(const UiMessageStreamOptions& options, TurnContext& context) {
  Json chat = Json::parse(context.memory, Json::kAnyNumberOfValues);
  if (chat.is_null()) chat = Json::object({{"id", random_id("chat")}});
  std::vector<Json> history = chat["messages"].items();
  Json body = Json::object({{"id", chat["id"]}, {"trigger", "submit-message"}});
  if (context.answers.empty()) {
    const Json part = Json::object({{"type", "text"}, {"text", context.prompt}});
    history.push_back(
        Json::object({{"id", random_id("msg")}, {"role", "user"}, {"parts", Json::array({part})}}));
  }
  UiMessage message(std::move(history), context.answers, context.emit);
  if (!context.answers.empty()) body = body.with({{"messageId", message.id()}});
  const Json extra = options.body ? Json::parse(options.body(context)) : Json::object();
  if (!extra.is_object()) fail_input("`body` must be a JSON object");
  body = body.with(extra.members()).with({{"messages", message.history()}});

  const auto keep_what_came = [&] {
    context.memory = chat.with({{"messages", message.history()}}).dump();
    message.finish();
  };
  ScopeGuard after_failure(keep_what_came);
  ChunkReader(options, context, message).receive(body.dump());
  after_failure.dismiss();
  keep_what_came();
  return message.is_waiting() ? TurnStatus::waiting : TurnStatus::completed;
}

AgentFactory read_ui_message_stream(const environments::Setting& table,
                                    const std::filesystem::path& /*project*/) {
  table["body"].keys();
  const JsonText body = table["body"] ? Json::parse(table["body"].json()).dump() : "{}";
  const UiMessageStreamOptions options{
      table.required("url").expanded(), table["headers"].expanded_table(),
      [body](const TurnContext& context) {
        const auto escaped = [](const std::string& text) {
          const std::string quoted = Json(text).dump();
          return quoted.substr(1, quoted.size() - 2);
        };
        return replace_all(replace_all(body, "${model}", escaped(context.model)),
                           "${reasoning_effort}", escaped(context.reasoning_effort));
      }};
  if (replace_all(replace_all(body, "${model}", ""), "${reasoning_effort}", "").find("${") !=
      std::string::npos)
    table["body"].refuse("it can use only ${model} and ${reasoning_effort}");
  return [=] { return ui_message_stream_agent(options); };
}

}  // namespace

Agent ui_message_stream_agent(UiMessageStreamOptions options) {
  trying_to("use the agent's URL", [&] { BaseUrl::parse(without_query(options.url)); });
  options.headers = validated_headers(std::move(options.headers));
  return define_agent("ui-message-stream",
                      [options](TurnContext& context) { return send(options, context); });
}

AgentKind agents::ui_message_stream_kind() {
  return {.name = "ui-message-stream",
          .read = read_ui_message_stream,
          .keys = {"url", "headers", "body"},
          .needs_options = true};
}

}  // namespace sandfork
