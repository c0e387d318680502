// Converts the frames of the Claude Agent SDK, the Codex SDK and pi-agent-core to turns.
#include <sandfork/remote_agents.hpp>

#include "agents/adapters/claude_code/claude_code.hpp"
#include "agents/adapters/codex/codex.hpp"
#include "agents/core/events.hpp"
#include "agents/core/turn_ending.hpp"
#include "base/wait.hpp"

namespace sandfork {
namespace {

using namespace agents;
using enum Event::Type;

class ClaudeSdk final : public FrameConverter {
 public:
  std::optional<TurnStatus> add(std::string_view frame, const Emit& emit) override {
    if (!frames_.add(Json::parse(frame), emit)) return std::nullopt;
    return status_after(frames_.ending());
  }
  Ending ended_by() const override { return frames_.ending(); }
  TokenUsage end_turn() override {
    return std::exchange(frames_, ClaudeFrames(frames_.totals())).usage();
  }

 private:
  ClaudeFrames frames_;
};

class CodexSdk final : public FrameConverter {
 public:
  std::optional<TurnStatus> add(std::string_view text, const Emit& emit) override {
    const Json frame = Json::parse(text);
    const std::string type = frame["type"].text();
    if (type == "thread.started" &&
        std::exchange(thread_, frame["thread_id"]) != frame["thread_id"])
      totals_ = {};
    // An item of the type `error` is only a warning.
    if (type == "item.started") items_.start(frame["item"], emit);
    if (type == "item.completed") items_.complete(frame["item"], emit);
    if (type == "error") emit({error, frame["message"].text()});
    if (type == "turn.failed") {
      emit({error, frame["error"]["message"].text()});
      ending_ = ending_of_codex_error(frame["error"]);
      return status_after(ending_);
    }
    if (type != "turn.completed") return std::nullopt;
    usage_ = codex_usage(frame["usage"]);
    usage_ -= std::exchange(totals_, usage_);
    return TurnStatus::completed;
  }

  Ending ended_by() const override { return ending_; }

  TokenUsage end_turn() override {
    items_ = {};
    ending_ = Ending::none;
    return std::exchange(usage_, {});
  }

 private:
  CodexItems items_;
  Json thread_;
  Ending ending_ = Ending::none;
  /// The thread's usage so far. The SDK reports totals, not the usage of one turn.
  TokenUsage totals_;
  TokenUsage usage_;
};

class PiAgent final : public FrameConverter {
 public:
  std::optional<TurnStatus> add(std::string_view text, const Emit& emit) override {
    const Json frame = Json::parse(text);
    const std::string type = frame["type"].text();
    const std::string id = frame["toolCallId"].text();
    if (type == "message_end" && frame["message"]["role"] == "assistant")
      add_message(frame["message"], emit);
    if (type == "tool_execution_start")
      emit(tool_call(id, frame["toolName"].text(), frame["args"]));
    if (type == "tool_execution_end")
      emit(tool_result(id, text_of_content(frame["result"]["content"]),
                       failed_if(frame["isError"].is_true())));
    return type == "agent_end" ? std::optional(status_after(ending_)) : std::nullopt;
  }

  Ending ended_by() const override { return ending_; }

  TokenUsage end_turn() override {
    ending_ = Ending::none;
    return std::exchange(usage_, {});
  }

 private:
  void add_message(const Json& said, const Emit& emit) {
    for (const Json& block : said["content"].items()) {
      if (block["type"] == "text" && !block["text"].text().empty())
        emit({message, block["text"].text()});
      if (block["type"] == "thinking") emit({thinking, block["thinking"].text()});
    }
    const Json usage = said["usage"];
    const Json cost = usage["cost"]["total"];
    usage_ += {usage["input"].count(),
               usage["output"].count(),
               usage["cacheRead"].count(),
               usage["cacheWrite"].count(),
               0,
               1,
               cost.is_number() ? std::optional(cost.number()) : std::nullopt};
    const Json reason = said["stopReason"];
    ending_ = Ending::none;
    if (reason == "error") ending_ = ending_of_api_failure(0, said["errorMessage"].text());
    if (reason == "aborted") ending_ = Ending::interrupted;
    if (reason == "length") ending_ = Ending::output;
    if (ending_ == Ending::none) return;
    emit({error, said["errorMessage"].is_text()
                     ? said["errorMessage"].text()
                     : "the model stopped with the reason " + reason.dump()});
  }

  Ending ending_ = Ending::none;
  TokenUsage usage_;
};

}  // namespace

std::unique_ptr<FrameConverter> claude_sdk_converter() { return std::make_unique<ClaudeSdk>(); }
std::unique_ptr<FrameConverter> codex_sdk_converter() { return std::make_unique<CodexSdk>(); }
std::unique_ptr<FrameConverter> pi_agent_converter() { return std::make_unique<PiAgent>(); }

Turn drive_frame_stream(FrameConverter& converter,
                        const std::function<std::optional<JsonText>()>& next_frame,
                        const OnEvent& on_event) {
  const auto started = Clock::now();
  TurnCollector collector(on_event);
  try {
    std::optional<TurnStatus> status;
    while (!status) {
      const auto frame = next_frame();
      if (!frame) throw TurnEnded(Ending::crash, "the stream broke off before the end of the turn");
      collector.add_frame(*frame);
      status = converter.add(*frame, [&](Event event) { collector.add(std::move(event)); });
    }
    collector.turn.status = *status;
    collector.turn.ended_by = ending_of(*status, converter.ended_by());
  } catch (const std::exception& failure) {
    collector.add_error(failure.what(), ending_of(failure, false));
  }
  collector.turn.usage = converter.end_turn();
  collector.turn.duration = Clock::now() - started;
  return std::move(collector.turn);
}

}  // namespace sandfork
