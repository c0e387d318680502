// The options that give variables to a sandbox or a command, and the one that shows them.
#pragma once

#include <string>
#include <string_view>

#include <sandfork/types.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// `--env` and `--env-file`.
Parameters env_parameters();
/// The files count in their order, and `--env` wins over them.
Env env_from(const Arguments& arguments);

/// Reads `NAME=VALUE` lines as Docker Compose does, but expands nothing. `file` is for messages,
/// which never quote a value.
Env parse_env_file(std::string_view text, const std::string& file);

Parameter with_env_flag();

}  // namespace sandfork::cli
