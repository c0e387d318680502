// Reads, copies and compares the bytes of regular files, and spends no time on their holes.
#pragma once

#include <sys/types.h>

#include <functional>
#include <limits>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/sys/files.hpp"

namespace sandfork {

/// The bytes of a file from `start` up to `end`. The default is the whole file.
struct ByteRange {
  off_t start = 0;
  off_t end = std::numeric_limits<off_t>::max();
  static auto fields(auto& m) { return std::tie(m.start, m.end); }

  off_t size() const { return end - start; }
};
using ByteRanges = std::vector<ByteRange>;

/// Sorts the ranges, joins those that touch, and cuts them off at `end`.
ByteRanges normalized(ByteRanges ranges, off_t end);
off_t total_size(const ByteRanges& ranges);

/// Calls `visit` with the start and end of each part of the file that is not a hole.
void for_each_extent(int file, const std::function<void(off_t start, off_t end)>& visit,
                     ByteRange within = {});

/// Calls `visit` with the bytes of each part that is not a hole, piece by piece.
void read_data(int file, const std::function<void(off_t offset, std::string_view bytes)>& visit);

/// Receives the number of bytes that have been copied since its last call.
using OnCopied = std::function<void(off_t bytes)>;

/// Copies into an empty file, and shares the blocks where the filesystem can.
void copy_content(int from, const Stat& status, int to, std::string_view subject,
                  const OnCopied& on_copied = {});

/// Copies ranges of a file to the same offsets in another, or else to the offsets in `targets`.
/// A hole in a range becomes a hole. `to` must already be long enough.
void copy_ranges(int from, const ByteRanges& ranges, int to, std::string_view subject,
                 const std::vector<off_t>& targets = {});

bool same_content(int a, int b);

inline constexpr off_t kBlockSize = 4096;

/// Returns the blocks within a range in which two files differ. A hole differs from zeros. The
/// range must start at a block.
ByteRanges differing_blocks(int a, int b, ByteRange within);

}  // namespace sandfork
