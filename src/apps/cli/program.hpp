// Parses the command line, chooses the program that runs it, and calls the command's handler.
//
// Loading libcurl and libarchive takes longer than creating a sandbox. So `sandfork`, the light
// program, links neither. If a command needs them, it executes `sandfork-heavy` with the same
// words, before any handler has run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// The options and the handler of a command that commands.cpp lists by name.
struct HeavyCommand {
  std::string name;
  Parameters parameters;
  std::function<int(const Arguments&)> run;
};
using HeavyCommands = std::vector<HeavyCommand>;

/// What the heavy program has and the light one lacks.
struct HeavyParts {
  HeavyCommands commands;
  /// Makes any provider other than `local`.
  ProviderNamed make_provider;
};

/// The heavy program's `main` sets this value. It stays empty in the light program.
std::optional<HeavyParts>& heavy_parts();

/// Reports that `what` is missing from a build that has SANDFORK_ALL_COMMANDS off.
[[noreturn]] void fail_not_built(const std::string& what);

/// Runs the command that the words name, and exits with its status.
[[noreturn]] void run_program(const std::vector<std::string>& words);

}  // namespace sandfork::cli
