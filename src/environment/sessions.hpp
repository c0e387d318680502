#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::environments {

// A session is a sandbox with its name and a label, so the provider's own refusal of a name that is
// taken makes opening atomic.

std::optional<Sandbox> find_session(const Provider& provider, const std::string& session);
Sandbox open_session(const EnvironmentOptions& environment, const std::string& session,
                     const OpenOptions& options);

}  // namespace sandfork::environments
