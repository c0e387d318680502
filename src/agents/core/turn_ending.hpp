// Decides whose fault it is when a turn ends early. Adapters say only what happened, as an
// `Ending`, and the turn's status and the attempt's verdict follow from that here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sandfork/agent.hpp>
#include <sandfork/error.hpp>
#include <sandfork/events.hpp>

namespace sandfork::agents {

/// Returns `failed` if the agent caused the ending, and `errored` if something outside it did.
TurnStatus status_after(Ending ending);
inline bool is_outside_fault(Ending ending) { return status_after(ending) == TurnStatus::errored; }

/// An adapter throws this to end the turn. Any other exception ends it with `Ending::fault`.
class TurnEnded : public Error {
 public:
  /// `retry_after` is how long a server that is down has asked us to wait.
  TurnEnded(Ending ending, const std::string& message, Timeout retry_after = {});

  Ending ending() const { return ending_; }
  Timeout retry_after() const { return retry_after_; }

 private:
  Ending ending_;
  Timeout retry_after_;
};

/// The agent's program failed before its turn began. That is the agent's fault only if it has
/// already worked in this sandbox, where it may have deleted its program or broken its settings.
class FailedToStart : public TurnEnded {
 public:
  explicit FailedToStart(const std::string& message, Ending ending = Ending::crash)
      : TurnEnded(ending, message) {}
};

/// Classifies what a turn threw. `has_worked` says that the agent has had an earlier turn.
Ending ending_of(const std::exception& error, bool has_worked);
/// Classifies a turn whose adapter returned `status` and reported `ending`, which may be `none`.
Ending ending_of(TurnStatus status, Ending ending);
/// Whether a failure of the model's API, if there was one, explains this ending better.
bool may_be_caused_by_api(Ending ending);

/// Classifies the exit of a program that ended before its turn did, or with a non-zero status.
Ending ending_of(const Exit& exit);
/// Returns a phrase such as "ran out of memory" or "exited with 3".
std::string describe_exit(const Exit& exit);

/// Classifies a failure of any vendor's API. `text` is the response's body, or an agent's account
/// of it. `status` is 0 if the failure came in a stream, or if only the text has the status.
Ending ending_of_api_failure(int status, std::string_view text);

/// Classifies an AI SDK finish reason. Returns nothing for a normal one, such as `stop`.
std::optional<TurnEnded> ending_of_finish_reason(const std::string& reason);

/// Classifies the text of an AI SDK server's error, which may quote its model's API.
Ending ending_of_sdk_error(const std::string& text, Ending otherwise);

}  // namespace sandfork::agents
