// Sets up a new sandbox's files from inside it: /tmp, host names, the resolver and certificates.
#pragma once

#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

/// Checks the sandbox's user, and adds what programs expect of a machine and the image lacks.
/// `certificates` is the file that came with the request, if one did.
void prepare(const Prepare& request, const Fd& certificates = {});

}  // namespace sandfork::exec
