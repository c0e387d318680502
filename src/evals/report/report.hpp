// The report, for `sandfork view` to serve. `Runs::report` gives the same page as one file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

/// It has only the overview, and fetches `attempts/KEY` when the reader opens an attempt.
std::string served_page(const Runs& runs, const Run& run);
/// The JSON for that request, or nothing if the page has no such attempt.
std::optional<std::string> served_attempt(const Runs& runs, const Run& run, std::string_view key);

}  // namespace sandfork::evals
