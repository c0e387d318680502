// Declares the heavy program's parts other than evals: the remote providers, Ray, and the commands
// `bench`, `providers` and `serve`. A build with SANDFORK_ALL_COMMANDS off leaves this folder out.
#pragma once

#include "apps/cli/program.hpp"

namespace sandfork::cli {

HeavyParts all_heavy_parts();

HeavyCommands bench_commands();
HeavyCommands providers_commands();
HeavyCommands serve_commands();

}  // namespace sandfork::cli
