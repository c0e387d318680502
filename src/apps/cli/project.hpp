// Finds the current project, and reads its settings. The project is the nearest folder, from the
// current one upwards, that has a sandfork.toml, or else the current folder. The search stops at
// another user's file, which could ask for this user's keys.
#pragma once

#include <sandfork/environment.hpp>

#include "apps/cli/providers.hpp"

namespace sandfork::cli {

EnvironmentOptions current_project();
/// Returns whether the project's sandfork.toml chooses a provider other than `local`.
bool project_has_remote_provider(const Arguments& arguments);
/// Returns the project's settings, with an empty `project` if this folder is not in a project.
EnvironmentOptions environment_for_sessions(const ProviderNamed& make_provider = provider_named);
/// Returns the project's id, or the empty string if this folder is not in a project.
std::string current_project_id();

}  // namespace sandfork::cli
