// A run as `eval --json` prints it, and as the report reads it. Add keys, and never rename one.
#pragma once

#include <sandfork/evals.hpp>

#include "base/json/json.hpp"

namespace sandfork::evals {

Json to_json(const Run& run);
/// The same without `attempts`.
Json overview_json(const Run& run);
/// One of `attempts`, without the keys whose texts can be long.
Json brief_json(const Attempt& attempt);

}  // namespace sandfork::evals
