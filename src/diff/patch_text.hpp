// Shortens a recorded patch into text for a person or a model to read.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <sandfork/experiment.hpp>

namespace sandfork::diff {

/// Returns the patch with one line in place of the data of each binary file.
std::string without_binary_data(std::string_view patch);

/// Returns the attempt's changes in at most `most_bytes`, with a note of what was left out. Edits
/// to files that were there at the start come first, ignored or not. The entries of each folder
/// share its room equally, so neither a large file nor a large folder can hide its neighbours.
std::string changes_for_judge(const Attempt& attempt, std::size_t most_bytes);

}  // namespace sandfork::diff
