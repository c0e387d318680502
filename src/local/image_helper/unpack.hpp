#pragma once

#include <cstdint>
#include <set>

#include "local/image_helper/tar_reader.hpp"

namespace sandfork::images {

inline constexpr std::uint64_t kMaxImageBytes = std::uint64_t{64} << 30U;
inline constexpr std::uint64_t kMaxImageEntries = 5'000'000;

/// What counts towards those limits, over all the layers of an image.
struct Tally {
  std::uint64_t bytes = 0;
  std::uint64_t entries = 0;
};

/// Writes the entries of a tar under `root`, owned by sandbox ids, and returns the directories that
/// had an entry of their own. The tar is hostile: no name or link in it makes us touch anything
/// outside `root`.
std::set<ino_t> unpack(TarReader& tar, int root, Tally& tally);

}  // namespace sandfork::images
