#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::environments {

// A session is a sandbox with a label, and with a name that is made of its own and its project's
// id.

std::optional<Sandbox> find_session(const EnvironmentOptions& environment,
                                    const std::string& session);
/// Makes a session of that name this environment's, whatever its project and its settings.
void adopt_session(const EnvironmentOptions& environment, const std::string& session,
                   const std::string& sandbox);
Sandbox open_session(const EnvironmentOptions& environment, const std::string& session,
                     const OpenOptions& options);

}  // namespace sandfork::environments
