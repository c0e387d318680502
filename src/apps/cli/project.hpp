#pragma once

#include <sandfork/environment.hpp>

namespace sandfork::cli {

/// Of the nearest folder, from the current one up, that has a sandfork.toml; or else of the current
/// one. The search stops at another user's file, which could name the user's keys.
EnvironmentOptions current_project();
/// The same, but with no `project` if this folder is not in one.
EnvironmentOptions environment_for_sessions();
/// Empty if this folder is not in a project.
std::string current_project_id();

/// Writes a small working project into the current folder, and returns the files. Replaces none.
std::vector<std::string> write_starter_project();

}  // namespace sandfork::cli
