#pragma once

#include <filesystem>
#include <string>

namespace sandfork {

/// The folder that holds all our state: `given`, or the default, as an absolute path.
std::string resolve_home(const std::filesystem::path& given);

/// The folder of our helper programs: `libexec/sandfork` under the prefix of the program, shared
/// library or Python module that this code is part of. Throws if there is none.
const std::string& helper_folder();

}  // namespace sandfork
