#include "agents/core/ending.hpp"

namespace sandfork::agents {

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
  const std::string_view message = error.what();
  for (const char* cause : {"cannot enter the working directory", "cannot start another process"}) {
    if (has_worked && message.find(cause) != std::string_view::npos) return Ending::crash;
  }
  return Ending::fault;
}

Ending ending_of(TurnStatus status, Ending ending) {
  if (ending != Ending::none) return ending;
  if (status == TurnStatus::failed) return Ending::gave_up;
  return status == TurnStatus::errored ? Ending::fault : Ending::none;
}

bool may_be_the_apis_doing(Ending ending) {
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

}  // namespace sandfork::agents
