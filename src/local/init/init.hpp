// Init is PID 1 inside the sandbox, beside untrusted code. It forks a worker for each command and
// file call, reaps children, freezes the sandbox and helps with renames.
#pragma once

namespace sandfork::init {

/// The `main` of init. When it returns, the kernel ends every other process of the sandbox.
int run(int argc, char** argv);

}  // namespace sandfork::init
