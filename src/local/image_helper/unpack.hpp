// Unpacks an untrusted tar into a layer, within fixed limits on its size.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/archive/archive_reader.hpp"
#include "base/hash/sha256.hpp"

namespace sandfork::images {

inline constexpr std::uint64_t kMaxImageBytes = std::uint64_t{64} << 30U;
inline constexpr std::uint64_t kMaxImageEntries = 5'000'000;

/// The amounts that count towards those limits, added up over all the layers of an image.
struct UnpackTotals {
  std::uint64_t bytes = 0;
  std::uint64_t entries = 0;
};

/// Computes the digest of a source while an `ArchiveReader` reads it.
class HashingSource {
 public:
  explicit HashingSource(Source source) : source_(std::move(source)) {}

  std::size_t operator()(std::span<char> buffer);
  /// Reads whatever the reader left, and returns the digest of all the bytes.
  std::string finish();

 private:
  Source source_;
  Sha256 hash_;
};

/// Writes a tar's entries under `root`, owned by sandbox ids, and returns the directories that had
/// an entry of their own. No name or link in the tar can make this touch anything outside `root`.
std::set<ino_t> unpack(ArchiveReader& tar, int root, UnpackTotals& totals);

}  // namespace sandfork::images
