// Runs a sandbox's command as if it were local: on this process's streams, terminal and signals.
#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

inline constexpr int kTimedOut = 124;

/// Returns the size of the user's terminal, or the default if there is none.
TerminalSize own_terminal_size();

/// Prints a notice if a limit or a timeout ended the command. Returns the status to exit with.
int report_exit(const Exit& exit);

/// Runs a command on our stdout and stderr, and on our stdin if `open_stdin` is set, passing on
/// signals and changes of size. Returns the status to exit with.
int run_in_foreground(const Sandbox& sandbox, const Command& command, StartOptions options);

/// Runs bash, or else `sh`, in the foreground. The shell gets a terminal if stdin is one.
int open_shell(const Sandbox& sandbox, const Env& env = {}, const std::string& user = "");

}  // namespace sandfork::cli
