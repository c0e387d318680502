// The options that `create`, `run` and `open` share.
#pragma once

#include <sandfork/sandbox.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

Parameters create_parameters();
/// `--env`, `--cwd` and `--user`, which are also among those.
Parameters context_parameters();
Parameter pull_option();

CreateOptions create_options_from(const Arguments& arguments);
Sandbox create_from(const Arguments& arguments, bool detached);

}  // namespace sandfork::cli
