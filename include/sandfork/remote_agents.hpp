// Agents that run elsewhere, and help with writing the `send` of one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/agent.hpp>

namespace sandfork {

struct UiMessageStreamOptions {
  /// The URL of an endpoint for the AI SDK's `useChat`.
  std::string url{};
  Env headers{};
  /// Returns an object, whose members are sent beside `messages`.
  std::function<JsonText(const TurnContext&)> body{};
};

Agent ui_message_stream_agent(UiMessageStreamOptions options);

/// Turns an SDK's frames into events, and skips frames that it does not know. Use one converter for
/// a whole conversation, since some SDKs count usage from its start.
class FrameConverter {
 public:
  FrameConverter() = default;
  FrameConverter(const FrameConverter&) = delete;
  FrameConverter& operator=(const FrameConverter&) = delete;
  virtual ~FrameConverter() = default;

  /// Returns the status at the last frame of a turn.
  virtual std::optional<TurnStatus> add(std::string_view frame,
                                        const std::function<void(Event)>& emit) = 0;
  /// What ended the turn whose status `add` has just returned. Default: as for `TurnContext`.
  virtual Ending ended_by() const { return Ending::none; }
  /// Returns the usage of the turn so far. The next frame then begins another turn.
  virtual TokenUsage end_turn() = 0;
};

std::unique_ptr<FrameConverter> claude_sdk_converter();
std::unique_ptr<FrameConverter> codex_sdk_converter();
std::unique_ptr<FrameConverter> pi_agent_converter();

/// Reads one turn. `next_frame` returns nothing at the end of the stream. If the stream ends too
/// early, or is longer than 64 MiB, the turn has `failed`. If `next_frame` throws, it is `errored`.
Turn drive_frame_stream(FrameConverter& converter,
                        const std::function<std::optional<JsonText>()>& next_frame,
                        const OnEvent& on_event = {});

/// Converts the result of the AI SDK's `generateText` or `streamText`.
Turn turn_from_ai_sdk(const JsonText& text);

}  // namespace sandfork
