// A driver that knows nothing of an option would go on without it. Each fails with `unsupported`.
#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork {

void require_capability(const Provider& provider, Capability capability, const std::string& what);
void require_supported(const Provider& provider, const NetworkPolicy& policy);
void require_supported(const CreateOptions& options);

}  // namespace sandfork
