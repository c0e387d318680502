// Speaks the server's side of Anthropic's Messages, OpenAI's Responses and chat completions.
#pragma once

#include <string>

#include <sandfork/agent.hpp>

#include "base/http/server.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

struct ModelReply {
  enum class Stop { by_itself, refusal, max_tokens };

  std::string text{};
  /// The tool to call after the text, if any.
  std::string tool{};
  /// The tool's input: an object, or a text for a tool that takes one.
  Json input{};
  TokenUsage usage{};
  Stop stop = Stop::by_itself;
};

struct ModelFailure {
  /// The HTTP status, or 0 for a stream that starts well and then reports the failure.
  int status = 0;
  std::string message{};
  /// The error's code, such as `context_length_exceeded`.
  std::string code{};
  Timeout retry_after{};
  /// If this is false, the response tells the vendors' SDKs not to retry.
  bool is_retryable = false;
};

bool is_model_path(const std::string& path);
/// Whether the request asks OpenAI to compact the conversation, as codex does when it is full.
bool asks_for_compaction(const Json& request);
/// Renders a reply in the protocol that `path` names, as a stream if the request asks for one.
http::Response model_response(const std::string& path, const Json& request,
                              const ModelReply& reply);

/// Renders an error that the clients of all three protocols understand.
http::Response error_response(int status, const std::string& message);
http::Response failure_response(const std::string& path, const Json& request,
                                const ModelFailure& failure);

/// Reads the `usage` of a response in any of the three protocols.
TokenUsage usage_on_the_wire(const Json& usage);
/// Raises each count of `usage` to at least that of `floor`, and leaves the cost unchanged.
TokenUsage at_least(TokenUsage usage, TokenUsage floor);
/// Returns the cost in US dollars.
double cost_of(const TokenUsage& usage, const Prices& prices);

}  // namespace sandfork::agents
