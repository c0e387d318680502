#pragma once

#include <cstdint>

#include "images/tar_reader.hpp"

namespace sandfork::images {

inline constexpr std::uint64_t kMaxImageBytes = std::uint64_t{64} << 30U;
inline constexpr std::uint64_t kMaxImageEntries = 5'000'000;

/// Writes the entries of a tar under `root`, owned by sandbox ids, and returns the bytes in its
/// files. The tar is hostile: no name or link in it makes us touch anything outside `root`.
std::uint64_t unpack(TarReader& tar, int root);

}  // namespace sandfork::images
