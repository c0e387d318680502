#include "agents/core/api_failure.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// Agents and SDKs quote it as in "429 {...}", "API Error: 529" or "unexpected status 503".
int status_in(std::string_view text) {
  for (const std::string_view lead : {"", "status ", "status: ", "error: ", "error code: "}) {
    const std::size_t at = text.find(lead);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = text.substr(at + lead.size());
    const int status = parse_number<int>(rest.substr(0, rest.find_first_of(" :,."))).value_or(0);
    if (status >= 400 && status <= 599) return status;
  }
  return 0;
}

}  // namespace

Ending ending_of_api_failure(int status, std::string_view text) {
  // An error's code and its message then read alike.
  const std::string words = replace_all(lower_case(text), "_", " ");
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
  };
  if (status == 0) status = status_in(words);

  // OpenAI answers 429 when the credit is used up, and waiting does not cure that.
  if (status == 401 || status == 402 ||
      says({"insufficient quota", "credit balance", "spend limit", "usage limit"}))
    return Ending::fault;
  if (status == 429) return Ending::outage;
  // These come before 5xx, since a gateway may pass them on with a status of its own.
  if (status == 413 || says({"context window", "context length", "maximum context", "context size",
                             "prompt is too long", "input is too long"}))
    return Ending::context;
  if (says({"content filter", "content policy", "content management policy", "usage policy",
            "cyber policy", "bio policy", "policy violation", "invalid prompt", "was flagged",
            "safeguards flagged"}))
    return Ending::refusal;
  if (says({"reason: max output tokens", "output token maximum"})) return Ending::output;
  if (status == 408 || status >= 500) return Ending::outage;
  if (status == 0 &&
      says({"overloaded", "rate limit", "server error", "\"api error\"", "at capacity",
            "high demand", "stream disconnected", "connection", "timed out", "fetch failed"}))
    return Ending::outage;
  return Ending::fault;
}

}  // namespace sandfork::agents
