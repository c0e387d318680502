#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

/// The size of the user's terminal, or the default if there is none.
TerminalSize own_terminal_size();

/// Runs a command on our stdout and stderr, and on our stdin if `open_stdin` is set, passing on
/// signals and changes of size. Returns the status to exit with.
int run_in_foreground(const Sandbox& sandbox, const Command& command, StartOptions options);

}  // namespace sandfork::cli
