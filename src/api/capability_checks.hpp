// Checks requests against a provider's capabilities, and fails with `unsupported`. Without these
// checks, a driver that does not know an option would ignore it.
#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork {

void require_capability(const Provider& provider, Capability capability, const std::string& what);
void require_supported(const Provider& provider, const NetworkPolicy& policy);
void require_supported(const CreateOptions& options);

}  // namespace sandfork
