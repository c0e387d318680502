// Compares two texts line by line, and writes the hunks of a unified diff.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork::diff {

/// An index in each of two sequences.
struct IndexPair {
  std::size_t before = 0;
  std::size_t after = 0;
};

/// Returns the positions of a common subsequence, in order. It is a longest one if a thousand edits
/// lead from one sequence to the other. The time is linear in their length, whatever they hold.
std::vector<IndexPair> common_subsequence(std::span<const std::size_t> before,
                                          std::span<const std::size_t> after);

/// Returns the hunks, with three lines of context. The search for the shortest diff has a fixed
/// budget, so two large texts that differ throughout may get a longer one.
std::string make_hunks(std::string_view before, std::string_view after);

}  // namespace sandfork::diff
