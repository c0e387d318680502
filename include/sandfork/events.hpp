// What an agent did in a turn, in the same terms for every agent.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/types.hpp>

namespace sandfork {

/// One JSON value, as text.
using JsonText = std::string;

/// What a tool does, whatever its agent calls it.
enum class Tool {
  unknown,
  file_read,
  file_write,
  file_edit,
  shell,
  web_fetch,
  web_search,
  glob,
  grep,
  list_dir,
  agent_task
};

struct Event {
  enum class Type {
    message,             ///< `role`, `text`.
    thinking,            ///< `text`.
    operation_started,   ///< A tool was called: `id`, `name`, `tool`, `input`.
    operation_finished,  ///< `id`, `outcome`, and its output as `text`.
    skill_loaded,        ///< `name`.
    input_requested,   ///< `id`, `text`, `options`. For an approval, the tool's `name` and `input`.
    context_injected,  ///< A hook gave the model this `text`.
    compaction,        ///< The history was shortened.
    error,             ///< `text`. The turn's status says whether the agent recovered.
  };
  enum class Role { assistant, user };
  enum class Outcome { completed, failed, rejected };

  Type type = Type::message;
  std::string text{};
  Role role = Role::assistant;
  std::string id{};
  /// A tool of an MCP server is `mcp__SERVER__TOOL`.
  std::string name{};
  Tool tool = Tool::unknown;
  JsonText input{};
  Outcome outcome = Outcome::completed;
  std::vector<std::string> options{};
  /// When sandfork learnt of the event.
  Time time{};
  /// For a question: the agent did not wait for the answer, so an empty one will do.
  bool is_optional = false;
};
using OnEvent = std::function<void(const Event&)>;

/// The options of a request for approval.
inline constexpr const char* kApprove = "approve";
inline constexpr const char* kDeny = "deny";

/// An answer to an `input_requested` event: one of its options, or for a question any text.
struct Answer {
  std::string id{};
  std::string text{};
};

struct TokenUsage {
  /// The input tokens, without those that were read from a cache or written to one.
  std::uint64_t input_tokens = 0;
  /// The output tokens, including the reasoning tokens.
  std::uint64_t output_tokens = 0;
  std::uint64_t cache_read_tokens = 0;
  std::uint64_t cache_creation_tokens = 0;
  std::uint64_t reasoning_tokens = 0;
  std::uint64_t requests = 0;
  /// The cost at the prices that were given, or else as the agent reports it.
  std::optional<double> cost_usd{};

  std::uint64_t total_tokens() const;
  TokenUsage& operator+=(const TokenUsage& other);
  /// Subtracts each count, but never goes below 0.
  TokenUsage& operator-=(const TokenUsage& other);
  bool operator==(const TokenUsage&) const = default;
};

/// A span of an OpenTelemetry trace. Its ids are in hexadecimal.
struct Span {
  std::string trace_id{};
  std::string id{};
  std::string parent_id{};
  std::string name{};
  Time start{};
  Time end{};
  bool failed = false;
  std::map<std::string, std::string> attributes{};
};

enum class TurnStatus {
  completed,
  waiting,  ///< The agent waits for answers to its `input_requested` events.
  failed,   ///< The agent gave up, crashed or ran out of something. `Ending` says which.
  errored,  ///< The cause lies outside the agent: the model's API, an MCP server or the sandbox.
};

/// What ended a turn before it was complete.
enum class Ending {
  none,
  // The values from here to `unanswered` make the turn `failed`. The agent is graded on what it
  // left.
  time,
  memory,
  disk,
  output,       ///< The agent wrote more than a turn can keep, or its model hit its limit.
  context,      ///< The conversation no longer fits the model.
  refusal,      ///< The model, or its vendor's filter, declined the request.
  crash,        ///< The agent's program was killed, or stopped in the middle of the turn.
  exit_status,  ///< The agent's program exited with a status other than 0.
  gave_up,      ///< The agent stopped by its own decision, or at its own limit on steps.
  unanswered,   ///< The agent asked a question to which the eval has no answer.
  // The remaining values make the turn `errored`.
  outage,       ///< The model's API was down or limited our rate, so a later try may work.
  fault,        ///< Any other cause outside the agent, such as a refused key.
  interrupted,  ///< The caller stopped the turn.
};

/// All that followed one prompt or one set of answers.
struct Turn {
  TurnStatus status = TurnStatus::completed;
  std::vector<Event> events{};
  /// What the agent's program wrote, line by line, including lines that sandfork does not
  /// understand.
  std::vector<std::string> frames{};
  /// The tokens of this turn alone.
  TokenUsage usage{};
  std::vector<Span> spans{};
  /// Whether a script or a recording answered in place of the model.
  bool scripted = false;
  bool timed_out = false;
  std::chrono::nanoseconds duration{};
  Ending ended_by = Ending::none;
  /// After an outage: how long the model's API asked us to wait, if it said so.
  Timeout retry_after{};
  /// The start and the end of what the agent's program wrote to stderr.
  std::string err{};

  /// What the agent said after its last tool call.
  std::string reply() const;
  /// Why the turn failed or errored. Empty if it did not.
  std::string error() const;
};

/// Each `to_string` gives the spelling that records use, such as `skill.loaded`.
std::string_view to_string(Tool tool);
std::string_view to_string(Event::Type type);
std::string_view to_string(Event::Role role);
std::string_view to_string(Event::Outcome outcome);
std::string_view to_string(TurnStatus status);
std::string_view to_string(Ending ending);

}  // namespace sandfork
