#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& daytona();

}  // namespace sandfork::remote
