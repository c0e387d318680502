#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& vercel();

}  // namespace sandfork::remote
