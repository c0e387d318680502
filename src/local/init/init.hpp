#pragma once

namespace sandfork::init {

/// The `main` of a sandbox's PID 1. It forks a worker for each command and file call, reaps,
/// freezes, and helps with renames. When it returns, the kernel ends every other process of the
/// sandbox.
int run(int argc, char** argv);

}  // namespace sandfork::init
