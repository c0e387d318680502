// Converts a run to the JSON of `eval --json` and of the report. Add keys, and never rename one.
#pragma once

#include <sandfork/evals.hpp>

#include "base/json/json.hpp"

namespace sandfork::evals {

Json to_json(const Run& run);
/// Returns the run's JSON without `attempts`.
Json overview_json(const Run& run);
/// Returns one item of `attempts`, without the keys whose texts can be long.
Json brief_json(const Attempt& attempt);

}  // namespace sandfork::evals
