#pragma once

#include <string>
#include <string_view>

namespace sandfork::diff {

/// The hunks of a unified diff, with three lines of context. The search for the shortest diff has
/// a fixed budget, so two large texts that differ throughout may get a longer one.
std::string make_hunks(std::string_view before, std::string_view after);

}  // namespace sandfork::diff
