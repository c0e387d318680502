#pragma once

#include <filesystem>
#include <string>

#include "environments/cache.hpp"

namespace sandfork::environments {

/// Of the names, types, modes, contents and link targets in a folder, but not its times or owners.
/// Empty if it is missing. Files are read only if one of them has changed since the last call.
std::string tree_digest(const std::filesystem::path& folder, const Cache& cache,
                        const TaskOptions& options);

/// A step whose key is a folder's digest calls this after it has copied the folder. Otherwise an
/// edit in between would put the new files in the cache under the key of the old ones.
void require_same_tree(const std::filesystem::path& folder, const std::string& digest,
                       const Provider& provider);

}  // namespace sandfork::environments
