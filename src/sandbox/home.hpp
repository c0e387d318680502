#pragma once

#include <filesystem>
#include <string>

namespace sandfork {

/// The folder that holds all our state: `given`, or the default, as an absolute path.
std::string resolve_home(const std::filesystem::path& given);

}  // namespace sandfork
