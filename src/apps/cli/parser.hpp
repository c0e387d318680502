#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// The command that the first words name, or null.
const CommandSpec* find_command(const CommandSpecs& commands,
                                const std::vector<std::string>& words);

/// Parses the words that follow the command's name. Returns nothing if they asked for help, which
/// is then printed. Throws `invalid_input`.
std::optional<Arguments> parse_arguments(const CommandSpec& command,
                                         std::vector<std::string> words);

/// Lists the commands of a group, or those at the top if it is empty.
std::string overview(const CommandSpecs& commands, const std::string& group);

}  // namespace sandfork::cli
