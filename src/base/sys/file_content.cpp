#include "base/sys/file_content.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork {
namespace {

/// Reads as much of the range as fits in a chunk. The result is empty past the end of the file.
std::string_view read_piece(int file, off_t start, off_t end, std::string& buffer) {
  buffer.resize(std::min(static_cast<std::size_t>(end - start), kChunkSize));
  const ssize_t count = check(::pread(file, buffer.data(), buffer.size(), start), "read a file");
  return {buffer.data(), static_cast<std::size_t>(count)};
}

/// Returns whether `b` has the bytes of `a` wherever `a` has no hole.
bool has_data_of(int a, int b) {
  bool same = true;
  std::string buffer;
  read_data(a, [&](off_t offset, std::string_view bytes) {
    same = same && read_piece(b, offset, offset + std::ssize(bytes), buffer) == bytes;
  });
  return same;
}

/// Stops early if the source is cut short meanwhile.
void copy_extent(int from, ByteRange extent, int to, off_t target, std::string_view subject,
                 const OnCopied& on_copied = {}) {
  constexpr off_t kBetweenReports = off_t{64} << 20U;
  while (extent.start < extent.end) {
    const auto piece = static_cast<std::size_t>(std::min(extent.size(), kBetweenReports));
    const ssize_t count =
        check(::copy_file_range(from, &extent.start, to, &target, piece, 0), "copy", subject);
    if (count == 0) return;
    if (on_copied) on_copied(count);
  }
}

ByteRanges extents_of(int file, ByteRange within = {}) {
  ByteRanges extents;
  for_each_extent(file, [&](off_t start, off_t end) { extents.push_back({start, end}); }, within);
  return extents;
}

/// Returns the first extent that ends after `offset`, or an empty one at `end` if there is none.
ByteRange next_extent(const ByteRanges& extents, off_t offset, off_t end) {
  const auto found = std::ranges::upper_bound(extents, offset, {}, &ByteRange::end);
  return found == extents.end() ? ByteRange{end, end} : *found;
}

}  // namespace

ByteRanges normalized(ByteRanges ranges, off_t end) {
  std::ranges::sort(ranges, {}, &ByteRange::start);
  ByteRanges joined;
  for (ByteRange range : ranges) {
    range.end = std::min(range.end, end);
    if (range.size() <= 0) continue;
    if (joined.empty() || joined.back().end < range.start) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  return joined;
}

off_t total_size(const ByteRanges& ranges) {
  off_t size = 0;
  for (const ByteRange& range : ranges) size += range.size();
  return size;
}

void for_each_extent(int file, const std::function<void(off_t, off_t)>& visit, ByteRange within) {
  // ENXIO means the end of the file, which another process may be moving.
  for (off_t end = within.start; end < within.end;) {
    const off_t start = ::lseek(file, end, SEEK_DATA);
    if (!check_unless(ENXIO, start, "seek in a file") || start >= within.end) return;
    end = ::lseek(file, start, SEEK_HOLE);
    if (!check_unless(ENXIO, end, "seek in a file")) return;
    visit(start, std::min(end, within.end));
  }
}

void read_data(int file, const std::function<void(off_t, std::string_view)>& visit) {
  std::string buffer;
  for_each_extent(file, [&](off_t start, off_t end) {
    while (start < end) {
      const std::string_view bytes = read_piece(file, start, end, buffer);
      if (bytes.empty()) return;
      visit(start, bytes);
      start += std::ssize(bytes);
    }
  });
}

void copy_content(int from, const Stat& status, int to, std::string_view subject,
                  const OnCopied& on_copied) {
  const off_t size = status.st_size;
  if (size <= kBlockSize && status.st_blocks * S_BLKSIZE >= size) {  // It has no hole to look for.
    copy_extent(from, {0, size}, to, 0, subject, on_copied);
    return;
  }
  off_t written = 0;
  for_each_extent(from,
                  [&](off_t start, off_t end) {
                    copy_extent(from, {start, end}, to, start, subject, on_copied);
                    written = end;
                  },
                  {0, size});
  if (written < size) check(::ftruncate(to, size), "extend", subject);
}

void copy_ranges(int from, const ByteRanges& ranges, int to, std::string_view subject,
                 const std::vector<off_t>& targets) {
  const ByteRanges extents = extents_of(from);
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const auto [start, end] = ranges[index];
    const off_t shift = targets.empty() ? 0 : targets[index] - start;
    for (off_t at = start; at < end;) {
      const ByteRange data = next_extent(extents, at, end);
      const off_t until = std::min(data.start > at ? data.start : data.end, end);
      if (data.start > at) {
        check(::fallocate(to, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at + shift, until - at),
              "copy", subject);
      } else {
        copy_extent(from, {at, until}, to, at + shift, subject);
      }
      at = until;
    }
  }
}

bool same_content(int a, int b) {
  return stat_of(a).st_size == stat_of(b).st_size && has_data_of(a, b) && has_data_of(b, a);
}

ByteRanges differing_blocks(int a, int b, ByteRange within) {
  const ByteRanges data_of_a = extents_of(a, within);
  const ByteRanges data_of_b = extents_of(b, within);
  ByteRanges differing;
  std::string buffer_of_a;
  std::string buffer_of_b;
  for (off_t at = within.start; at < within.end;) {
    const ByteRange in_a = next_extent(data_of_a, at, within.end);
    const ByteRange in_b = next_extent(data_of_b, at, within.end);
    off_t until =
        std::min(in_a.start > at ? in_a.start : in_a.end, in_b.start > at ? in_b.start : in_b.end);
    if ((in_a.start > at) != (in_b.start > at)) {
      differing.push_back({at, until});
    } else if (in_a.start <= at) {
      until = std::min(until, at + off_t{kChunkSize});
      std::string_view of_a = read_piece(a, at, until, buffer_of_a);
      std::string_view of_b = read_piece(b, at, until, buffer_of_b);
      for (off_t block = at; block < until && of_a != of_b; block += kBlockSize) {
        if (of_a.substr(0, kBlockSize) != of_b.substr(0, kBlockSize))
          differing.push_back({block, std::min(block + kBlockSize, until)});
        of_a.remove_prefix(std::min<std::size_t>(kBlockSize, of_a.size()));
        of_b.remove_prefix(std::min<std::size_t>(kBlockSize, of_b.size()));
      }
    }
    at = until;
  }
  // A filesystem's own blocks may be smaller than ours.
  for (ByteRange& range : differing) {
    range.start -= range.start % kBlockSize;
    range.end += (kBlockSize - (range.end % kBlockSize)) % kBlockSize;
  }
  return normalized(std::move(differing), within.end);
}

}  // namespace sandfork
