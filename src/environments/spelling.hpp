// Guessing what a misspelt word was meant to be.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork::environments {

/// How many letters must be added, removed or replaced to turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

/// The end of a message: it offers the nearest of the known words, or else lists them all.
std::string suggest(const std::string& word, const std::vector<std::string>& known);

}  // namespace sandfork::environments
