// Gives a project folder an id that survives a move but not a copy. The rules are in
// docs/guides/environments.md.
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

/// Returns the project's id in hexadecimal, and writes nothing.
std::string project_id(const std::filesystem::path& project);
/// Returns the id and records it in the project, so that it survives a move across filesystems.
std::string claim_project_id(const std::filesystem::path& project);
/// Returns the id, and updates the record of a project that has moved. It creates no record.
std::string follow_project_id(const std::filesystem::path& project);

}  // namespace sandfork::environments
