// The table of all commands. Each function `NAME_commands` is in NAME_commands.cpp, where a
// command's options are declared beside its handler.
#pragma once

#include <sandfork/sandbox.hpp>

#include "apps/cli/command_spec.hpp"
#include "apps/cli/output.hpp"

namespace sandfork::cli {

/// Returns the commands in the order in which help lists them.
CommandSpecs all_commands();

CommandSpecs sandbox_commands();
CommandSpecs environment_commands();
CommandSpecs file_commands();
CommandSpecs snapshot_commands();
CommandSpecs image_commands();
CommandSpecs maintenance_commands();
CommandSpecs completion_commands();

CommandSpecs process_commands();
/// The handler of `shell`. The heavy program wraps it to add `--with-tests`.
int shell_command(const Arguments& arguments);

CommandSpecs network_commands();
/// Adds the rows that `network` and `inspect` print about a sandbox's network.
void add_network(Table& table, const SandboxInfo& info, const NetworkStatus& status);
/// Prints the last refused connections on stderr, for a sandbox that is about to be destroyed.
void print_refusals(const NetworkStatus& status);

}  // namespace sandfork::cli
