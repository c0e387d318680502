// The options that set the variables of a sandbox or a command, and the parser of `--env-file`.
#pragma once

#include <string>
#include <string_view>

#include <sandfork/types.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// Returns `--env` and `--env-file`.
Parameters env_parameters();
/// Returns the variables that those options give. Later files win, and `--env` wins over all files.
Env env_from(const Arguments& arguments);

/// Reads `NAME=VALUE` lines as Docker Compose does, but expands nothing. `file` is for messages,
/// which never quote a value.
Env parse_env_file(std::string_view text, const std::string& file);

Parameter with_env_flag();

}  // namespace sandfork::cli
