#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

/// The size of the user's terminal, or the default if there is none.
TerminalSize own_terminal_size();

/// Runs a command on our stdout and stderr, and on our stdin if `open_stdin` is set, passing on
/// signals and changes of size. Returns the status to exit with.
int run_in_foreground(const Sandbox& sandbox, const Command& command, StartOptions options);

/// Runs bash, or else `sh`, in that way. It has a terminal if we have one.
int open_shell(const Sandbox& sandbox, const Env& env = {}, const std::string& user = "");

}  // namespace sandfork::cli
