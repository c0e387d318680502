#pragma once

#include <string>

#include "store/view.hpp"

namespace sandfork::store {

/// In the format that `git apply` takes. Empty if git would see no change, as with a directory.
std::string make_patch(const Difference& difference);

}  // namespace sandfork::store
