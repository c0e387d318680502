#pragma once

#include <filesystem>
#include <string>

#include "environment/cache.hpp"

namespace sandfork::environments {

/// Of the names, types, modes, contents and link targets in a folder, but not its times or owners.
/// Empty if it is missing. Files are read only if one of them has changed since the last call.
std::string tree_digest(const std::filesystem::path& folder, const Cache& cache,
                        const TaskOptions& options);

}  // namespace sandfork::environments
