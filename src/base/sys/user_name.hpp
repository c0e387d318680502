#pragma once

#include <string>

namespace sandfork {

/// The caller's name, or else its id. Static programs cannot call this.
std::string own_user_name();

}  // namespace sandfork
