#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sandfork::diff {

/// An index in each of two sequences.
struct Position {
  std::size_t before = 0;
  std::size_t after = 0;
};

/// Where the items of a common subsequence are, in order. It is a longest one if a thousand edits
/// lead from one sequence to the other. Whatever they hold, the time is linear in their length.
std::vector<Position> common_subsequence(std::span<const std::size_t> before,
                                         std::span<const std::size_t> after);

}  // namespace sandfork::diff
