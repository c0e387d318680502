// What the local provider finds on this machine.
#pragma once

#include <string>

#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// Makes it if there is none.
store::Store open_store(const std::string& home);

}  // namespace sandfork::local_provider
