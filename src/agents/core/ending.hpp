// The one rule that decides whose fault it is when a turn ends early. Adapters only say what
// happened, as an `Ending`; the turn's status and the attempt's verdict follow from that here.
#pragma once

#include <string>

#include <sandfork/agent.hpp>
#include <sandfork/error.hpp>

namespace sandfork::agents {

/// `failed` if the ending is the agent's own, and `errored` if its cause lies outside the agent.
TurnStatus status_after(Ending ending);
inline bool is_outside_fault(Ending ending) { return status_after(ending) == TurnStatus::errored; }

/// What an adapter throws to end the turn. Any other exception ends it with `Ending::fault`.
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

/// The agent's program did not get as far as its turn. That is the agent's own doing only if it has
/// already worked in this sandbox, where it may have deleted its program or spoilt its settings.
class FailedToStart : public TurnEnded {
 public:
  explicit FailedToStart(const std::string& message, Ending ending = Ending::crash)
      : TurnEnded(ending, message) {}
};

/// For what a turn has thrown. `has_worked` says that the agent has had an earlier turn.
Ending ending_of(const std::exception& error, bool has_worked);
/// For a turn whose agent has returned `status`, and has said `ending`, which may be `none`.
Ending ending_of(TurnStatus status, Ending ending);
/// Whether a model's API that was turning the agent away explains this ending better.
bool may_be_the_apis_doing(Ending ending);

/// For an agent's program that has exited before its turn was done, or with a status other than 0.
Ending ending_of(const Exit& exit);
/// Such as "ran out of memory" or "exited with 3".
std::string describe_exit(const Exit& exit);

}  // namespace sandfork::agents
