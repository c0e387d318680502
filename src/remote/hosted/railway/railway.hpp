#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& railway();

}  // namespace sandfork::remote
