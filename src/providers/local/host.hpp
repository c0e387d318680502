// What the local provider finds on this machine.
#pragma once

#include <string>

namespace sandfork::local_provider {

/// The name of the user we run as, or its number if it has none.
std::string own_user_name();

/// The folder of our helper programs: `libexec/sandfork` beside the folder of the running program,
/// or else the one that this library was built with.
const std::string& helper_folder();

}  // namespace sandfork::local_provider
