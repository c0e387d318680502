// What the report shows of one attempt.
#pragma once

#include <cstddef>
#include <vector>

#include <sandfork/experiment.hpp>

#include "base/json/json.hpp"

namespace sandfork::evals {

/// About how many bytes `details_of` needs to leave nothing out.
std::size_t size_of_details(const Attempt& attempt);
/// It takes about `bytes` at most. To fit, the longest texts and lists lose their middles.
Json details_of(const Attempt& attempt, std::size_t bytes);

/// The greatest cap under which these sizes add up to no more than `total`, or else SIZE_MAX.
std::size_t fair_share(std::vector<std::size_t> sizes, std::size_t total);

}  // namespace sandfork::evals
