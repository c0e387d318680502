// A model's side of Anthropic's Messages, OpenAI's Responses and chat completions.
#pragma once

#include <string>

#include <sandfork/events.hpp>

#include "base/http/server.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

struct ModelReply {
  enum class Stop { by_itself, refusal, max_tokens };

  std::string text{};
  /// To call after the text, if any.
  std::string tool{};
  /// An object, or a text for a tool that takes one.
  Json input{};
  TokenUsage usage{};
  Stop stop = Stop::by_itself;
};

struct ModelFailure {
  /// 0 for a stream that starts well and then reports the failure.
  int status = 0;
  std::string message{};
  /// Such as `context_length_exceeded`.
  std::string code{};
  Timeout retry_after{};
  /// Otherwise the response tells the vendors' SDKs not to try again.
  bool may_pass = false;
};

bool is_model_path(const std::string& path);
/// Whether it asks OpenAI to compact the conversation, as codex does when its context fills up.
bool asks_for_compaction(const Json& request);
/// In the protocol that such a path names, streamed if the request asks for that.
http::Response model_response(const std::string& path, const Json& request,
                              const ModelReply& reply);

/// The clients of all three understand it.
http::Response error_response(int status, const std::string& message);
http::Response failure_response(const std::string& path, const Json& request,
                                const ModelFailure& failure);

/// From the `usage` of a response in any of the three protocols.
TokenUsage usage_on_the_wire(const Json& usage);
/// Each count of `usage`, raised to that of `floor`. The cost stays.
TokenUsage at_least(TokenUsage usage, TokenUsage floor);

}  // namespace sandfork::agents
