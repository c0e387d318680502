// Installs agents' programs from npm and PyPI. The host downloads and unpacks them, so an image
// needs no package manager and no network for them.
#pragma once

#include <filesystem>
#include <string>

#include "agents/core/install_target.hpp"

namespace sandfork::agents {

/// Returns `given`, which must be an exact version, or `pinned` if `given` is empty.
std::string choose_version(const std::string& given, const std::string& pinned);

/// Each fetch returns the path of a cached archive on the host, which matched its digest.
std::filesystem::path fetch_from_npm(const InstallTarget& target, const std::string& package,
                                     const std::string& version);
std::filesystem::path fetch_file(const InstallTarget& target, const std::string& url,
                                 const std::string& sha256);

/// Writes the files that are below `prefix` in the archive to the folder `to` in the sandbox.
void unpack(const InstallTarget& target, const std::filesystem::path& archive,
            const std::string& prefix, const std::string& to);

/// Fails unless the program runs in the sandbox's image and reports that version.
void require_version(const InstallTarget& target, const std::string& program,
                     const std::string& version);

}  // namespace sandfork::agents
