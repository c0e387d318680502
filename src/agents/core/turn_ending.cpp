#include "agents/core/turn_ending.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// Finds an HTTP status in a text such as "429 {...}", "API Error: 529" or "unexpected status 503".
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

bool has_any(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](auto phrase) { return text.find(phrase) != std::string_view::npos; });
}

}  // namespace

TurnStatus status_after(Ending ending) {
  using enum Ending;
  switch (ending) {
    case none: return TurnStatus::completed;
    case time:
    case memory:
    case disk:
    case output:
    case context:
    case refusal:
    case crash:
    case exit_status:
    case gave_up:
    case unanswered: return TurnStatus::failed;
    case outage:
    case fault:
    case interrupted: break;
  }
  return TurnStatus::errored;
}

TurnEnded::TurnEnded(Ending ending, const std::string& message, Timeout retry_after)
    : Error(is_outside_fault(ending) ? ErrorCode::unavailable : ErrorCode::exhausted, message),
      ending_(ending),
      retry_after_(retry_after) {}

Ending ending_of(const std::exception& error, bool has_worked) {
  if (!has_worked && dynamic_cast<const FailedToStart*>(&error) != nullptr) return Ending::fault;
  if (const auto* ended = dynamic_cast<const TurnEnded*>(&error)) return ended->ending();
  // The sandbox starts no program once the agent has deleted the working directory, or has left as
  // many processes as it may have.
  const auto* ours = dynamic_cast<const Error*>(&error);
  const bool cannot_run = ours != nullptr && (ours->detail() == ErrorDetail::unusable_cwd ||
                                              ours->detail() == ErrorDetail::process_limit);
  return has_worked && cannot_run ? Ending::crash : Ending::fault;
}

Ending ending_of(TurnStatus status, Ending ending) {
  if (ending != Ending::none) return ending;
  if (status == TurnStatus::failed) return Ending::gave_up;
  return status == TurnStatus::errored ? Ending::fault : Ending::none;
}

bool may_be_caused_by_api(Ending ending) {
  return ending == Ending::time || ending == Ending::exit_status || ending == Ending::gave_up;
}

Ending ending_of(const Exit& exit) {
  if (exit.out_of_memory) return Ending::memory;
  if (exit.out_of_disk) return Ending::disk;
  if (exit.timed_out) return Ending::time;
  // A shell passes on the signal that killed its child as 128 and the signal's number.
  const bool was_killed = exit.signal != 0 || (exit.exit_code > 128 && exit.exit_code <= 128 + 64);
  return was_killed || exit.exit_code == 0 ? Ending::crash : Ending::exit_status;
}

std::string describe_exit(const Exit& exit) {
  if (exit.out_of_memory) return "ran out of memory";
  if (exit.out_of_disk) return "ran out of disk";
  return "exited with " + std::to_string(exit.exit_code);
}

Ending ending_of_api_failure(int status, std::string_view text) {
  // Underscores become spaces, so that one phrase matches both an error's code and its message.
  const std::string words = replace_all(lower_case(text), "_", " ");
  if (status == 0) status = status_in(words);

  // OpenAI answers 429 when the credit is used up, and waiting does not cure that.
  if (status == 401 || status == 402 ||
      has_any(words, {"insufficient quota", "credit balance", "spend limit", "usage limit"}))
    return Ending::fault;
  if (status == 429) return Ending::outage;
  // The next three tests come before 5xx, since a gateway may replace the original status.
  if (status == 413 || has_any(words, {"context window", "context length", "maximum context",
                                       "context size", "prompt is too long", "input is too long"}))
    return Ending::context;
  if (has_any(words, {"content filter", "content policy", "content management policy",
                      "usage policy", "cyber policy", "bio policy", "policy violation",
                      "invalid prompt", "was flagged", "safeguards flagged"}))
    return Ending::refusal;
  if (has_any(words, {"reason: max output tokens", "output token maximum"})) return Ending::output;
  if (status == 408 || status >= 500) return Ending::outage;
  if (status == 0 && has_any(words, {"overloaded", "rate limit", "server error", "\"api error\"",
                                     "at capacity", "high demand", "stream disconnected",
                                     "connection", "timed out", "fetch failed"}))
    return Ending::outage;
  return Ending::fault;
}

std::optional<TurnEnded> ending_of_finish_reason(const std::string& reason) {
  if (reason == "content-filter")
    return TurnEnded(Ending::refusal, "the model, or its content filter, refused the request");
  if (reason == "length")
    return TurnEnded(Ending::output, "the model reached its limit on output tokens");
  if (reason == "error") return TurnEnded(Ending::outage, "the model ended with an error");
  if (reason == "interrupted") return TurnEnded(Ending::outage, "the model's stream broke off");
  return std::nullopt;
}

Ending ending_of_sdk_error(const std::string& text, Ending otherwise) {
  const std::string lower = lower_case(text);
  if (has_any(lower,
              {"context window", "context length", "context_length_exceeded", "prompt is too long",
               "input is too long", "exceeds the maximum number of tokens"}))
    return Ending::context;
  if (has_any(lower,
              {"content_filter", "content filter", "content management policy", "usage policy"}))
    return Ending::refusal;
  if (has_any(lower, {"api key", "api-key", "api_key"})) return Ending::fault;
  return otherwise;
}

}  // namespace sandfork::agents
