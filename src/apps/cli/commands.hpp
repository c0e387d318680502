#pragma once

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// In the order that help lists them.
CommandSpecs all_commands();

CommandSpecs sandbox_commands();
CommandSpecs inspect_commands();
CommandSpecs environment_commands();
CommandSpecs agent_commands();
CommandSpecs exec_commands();
CommandSpecs process_commands();
CommandSpecs copy_commands();
CommandSpecs network_commands();
CommandSpecs snapshot_commands();
CommandSpecs diff_commands();
CommandSpecs image_commands();
CommandSpecs storage_commands();
CommandSpecs bench_commands();
CommandSpecs serve_commands();
CommandSpecs doctor_commands();
CommandSpecs completion_commands();

}  // namespace sandfork::cli
