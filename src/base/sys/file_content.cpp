#include "base/sys/file_content.hpp"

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

}  // namespace

void for_each_extent(int file, const std::function<void(off_t, off_t)>& visit) {
  for (off_t end = 0;;) {
    const off_t start = ::lseek(file, end, SEEK_DATA);
    if (!check_unless(ENXIO, start, "seek in a file")) return;
    end = check(::lseek(file, start, SEEK_HOLE), "seek in a file");
    visit(start, end);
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

void copy_content(int from, int to, std::string_view subject) {
  off_t written = 0;
  for_each_extent(from, [&](off_t start, off_t end) {
    for (written = start; start < end;) {
      const auto left = static_cast<std::size_t>(end - start);
      if (check(::copy_file_range(from, &start, to, &written, left, 0), "copy", subject) == 0)
        return;
    }
  });
  const off_t size = stat_of(from).st_size;
  if (written < size) check(::ftruncate(to, size), "extend", subject);
}

bool same_content(int a, int b) {
  return stat_of(a).st_size == stat_of(b).st_size && has_data_of(a, b) && has_data_of(b, a);
}

}  // namespace sandfork
