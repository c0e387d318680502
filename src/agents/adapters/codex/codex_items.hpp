#pragma once

#include <set>
#include <string>

#include "agents/core/make_event.hpp"

namespace sandfork::agents {

/// Turns codex's items into events. Its app server spells them in camelCase, and `codex exec` and
/// the Codex SDK in snake_case.
class CodexItems {
 public:
  void start(const Json& item, const Emit& emit);
  void complete(const Json& item, const Emit& emit);

 private:
  std::set<std::string> started_;
};

/// For the error of a turn that has failed. The Codex SDK gives only its message.
Ending ending_of_codex_error(const Json& error);

/// codex counts cached tokens among its input.
TokenUsage codex_usage(const Json& usage);

}  // namespace sandfork::agents
