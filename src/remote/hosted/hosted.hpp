// The hosted providers. Each is in a folder of its own, so that its file-local names cannot clash.
#pragma once

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

const Declaration& box();
const Declaration& daytona();
const Declaration& e2b();
const Declaration& railway();
const Declaration& upstash();
const Declaration& vercel();

}  // namespace sandfork::remote
