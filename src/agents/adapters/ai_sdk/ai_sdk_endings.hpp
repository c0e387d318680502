// What ended a turn, from the words that the AI SDK has for it.
#pragma once

#include <optional>
#include <string>

#include "agents/core/ending.hpp"

namespace sandfork::agents {

/// Nothing for a finish reason with which a turn is complete, such as `stop` or `tool-calls`.
std::optional<TurnEnded> ending_at_finish(const std::string& reason);

/// For the text of an error, in which a server may quote its model's API.
Ending ending_in_error(const std::string& text, Ending otherwise);

}  // namespace sandfork::agents
