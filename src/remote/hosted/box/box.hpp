#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& box();

}  // namespace sandfork::remote
