// The options that `create` and `run` share.
#pragma once

#include <sandfork/sandbox.hpp>

#include "cli/command_spec.hpp"

namespace sandfork::cli {

Parameters create_parameters();
/// `--env`, `--cwd` and `--user`, which are also among those.
Parameters context_parameters();

Sandbox create_from(const Arguments& arguments, bool detached);

}  // namespace sandfork::cli
