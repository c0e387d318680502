// A run, for a terminal.
#pragma once

#include <string>

#include <sandfork/evals.hpp>

namespace sandfork::cli {

/// These two give whole lines that are safe to show.
std::string describe(const Attempt& attempt);
std::string describe(const Run& run);

}  // namespace sandfork::cli
