// The flags that describe a new sandbox, which `create`, `run` and `open` share, and their
// conversion to `CreateOptions`. Other commands use some groups of these flags.
#pragma once

#include <optional>

#include <sandfork/sandbox.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

Parameters create_parameters();
/// Returns `--env`, `--cwd` and `--user`, which `create_parameters` includes.
Parameters context_parameters();
Parameter pull_option();

CreateOptions create_options_from(const Arguments& arguments);
Sandbox create_from(const Arguments& arguments, bool detached);

/// Returns `--network`, `--allow` and `--deny`, which `create_parameters` includes.
Parameters policy_parameters();
/// Returns the policy that those three flags describe, or nothing if none is given.
std::optional<NetworkPolicy> policy_from(const Arguments& arguments);

/// No command reads this flag. It sets `SANDFORK_TRUST_HOST_CA` before the command runs.
Parameter trust_host_ca_flag();

}  // namespace sandfork::cli
