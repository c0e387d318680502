#pragma once

#include "init/protocol.hpp"

namespace sandfork::init {

/// Checks the sandbox's user, and adds what programs expect of a machine and the image lacks.
void prepare(const Prepare& request);

}  // namespace sandfork::init
