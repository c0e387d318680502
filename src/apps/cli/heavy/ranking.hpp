#pragma once

#include <string>
#include <vector>

#include "apps/bench/runner.hpp"

namespace sandfork::cli {

/// A benchmark's results for people: a ranked table, a chart, and what else they should know.
std::string ranking(const bench::Plan& plan, const std::vector<bench::Result>& results);

}  // namespace sandfork::cli
