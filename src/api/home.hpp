// Finds the store's folder and sandfork's helper programs on this machine.
#pragma once

#include <filesystem>
#include <string>

namespace sandfork {

/// Returns the folder that holds all of sandfork's state: `given` or the default, as an absolute
/// path.
std::string resolve_home(const std::filesystem::path& given);

/// Returns the folder of the helper programs: `libexec/sandfork` under the prefix of the program,
/// shared library or Python module that this code is part of. Throws if there is none.
const std::string& helper_folder();

}  // namespace sandfork
