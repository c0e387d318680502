#include "agents/adapters/ai_sdk/ai_sdk_endings.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::agents {

std::optional<TurnEnded> ending_at_finish(const std::string& reason) {
  if (reason == "content-filter")
    return TurnEnded(Ending::refusal, "the model, or its content filter, refused the request");
  if (reason == "length")
    return TurnEnded(Ending::output, "the model reached its limit on output tokens");
  if (reason == "error") return TurnEnded(Ending::outage, "the model ended with an error");
  if (reason == "interrupted") return TurnEnded(Ending::outage, "the model's stream broke off");
  return std::nullopt;
}

Ending ending_in_error(const std::string& text, Ending otherwise) {
  const std::string lower = lower_case(text);
  const auto has = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* phrase) { return lower.find(phrase) != std::string::npos; });
  };
  if (has({"context window", "context length", "context_length_exceeded", "prompt is too long",
           "input is too long", "exceeds the maximum number of tokens"}))
    return Ending::context;
  if (has({"content_filter", "content filter", "content management policy", "usage policy"}))
    return Ending::refusal;
  if (has({"api key", "api-key", "api_key"})) return Ending::fault;
  return otherwise;
}

}  // namespace sandfork::agents
