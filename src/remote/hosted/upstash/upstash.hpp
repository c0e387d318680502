#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& upstash();

}  // namespace sandfork::remote
