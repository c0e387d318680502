#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& e2b();

}  // namespace sandfork::remote
