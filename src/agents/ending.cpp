#include "agents/ending.hpp"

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

TurnEnded::TurnEnded(Ending ending, const std::string& message)
    : Error(is_outside_fault(ending) ? ErrorCode::unavailable : ErrorCode::exhausted, message),
      ending_(ending) {}

Ending ending_of(const Exit& exit) {
  if (exit.out_of_memory) return Ending::memory;
  if (exit.out_of_disk) return Ending::disk;
  if (exit.timed_out) return Ending::time;
  return exit.signal != 0 || exit.exit_code == 0 ? Ending::crash : Ending::exit_status;
}

std::string describe_exit(const Exit& exit) {
  if (exit.out_of_memory) return "ran out of memory";
  if (exit.out_of_disk) return "ran out of disk";
  return "exited with " + std::to_string(exit.exit_code);
}

}  // namespace sandfork::agents
