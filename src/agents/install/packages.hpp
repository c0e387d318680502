// Programs from npm and PyPI. They are fetched and unpacked from the host, so an image needs no
// package manager and no network for them.
#pragma once

#include <filesystem>
#include <string>

#include "agents/core/install_target.hpp"

namespace sandfork::agents {

/// The version to install: `given`, which must be an exact one, or else `pinned`.
std::string choose_version(const std::string& given, const std::string& pinned);

/// These two return the archive on the host, checked against its digest.
std::filesystem::path fetch_from_npm(const InstallTarget& site, const std::string& package,
                                     const std::string& version);
std::filesystem::path fetch_file(const InstallTarget& site, const std::string& url,
                                 const std::string& sha256);

/// Writes the files that are below `prefix` in the archive to the folder `to` in the sandbox.
void unpack(const InstallTarget& site, const std::filesystem::path& archive,
            const std::string& prefix, const std::string& to);

/// Fails unless the program runs in this image, and is of that version.
void require_version(const InstallTarget& site, const std::string& program,
                     const std::string& version);

}  // namespace sandfork::agents
