// Builds the HTML report from the files in assets/ and a run's data. `sandfork view` serves it, and
// `Runs::report` gives the same page as one file.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/evals.hpp>
#include <sandfork/experiment.hpp>

#include "base/json/json.hpp"

namespace sandfork::evals {

/// Returns a page that holds only the overview, and fetches `attempts/KEY` to open an attempt.
std::string served_page(const Runs& runs, const Run& run);
/// Returns the JSON for `attempts/KEY`, or nothing if the page has no such attempt.
std::optional<std::string> served_attempt(const Runs& runs, const Run& run, std::string_view key);

/// Returns about how many bytes `details_of` needs in order to leave nothing out.
std::size_t size_of_details(const Attempt& attempt);
/// Returns what the report shows of an attempt, in about `bytes` at most. To fit, the longest texts
/// and lists lose their middles.
Json details_of(const Attempt& attempt, std::size_t bytes);

}  // namespace sandfork::evals
