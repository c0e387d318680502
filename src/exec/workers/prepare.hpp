#pragma once

#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

/// Checks the sandbox's user, and adds what programs expect of a machine and the image lacks.
void prepare(const Prepare& request);

}  // namespace sandfork::exec
