// What makes a folder the same project after it has moved, and another one once it is copied.
// docs/guides/environments.md has the rules.
#pragma once

#include <filesystem>
#include <string>

#include "base/sys/fd.hpp"

namespace sandfork::environments {

/// The folder of a project in which sandfork keeps its own files.
inline constexpr const char* kStateFolder = ".sandfork";

/// Makes `kStateFolder`, with a file that keeps it out of git.
Fd make_state_folder(const std::filesystem::path& project);

/// Whether the folder has anything that makes it a project: settings, files for a sandbox, or
/// sessions.
bool is_project(const std::filesystem::path& folder);

/// Hexadecimal digits. It writes nothing.
std::string project_id(const std::filesystem::path& project);
/// The same, but notes the id in the project, so that it can move to another filesystem too.
std::string claim_project_id(const std::filesystem::path& project);
/// Returns the id, and updates the note of a project that has moved. A project that has no note
/// gets none.
std::string follow_project_id(const std::filesystem::path& project);

}  // namespace sandfork::environments
