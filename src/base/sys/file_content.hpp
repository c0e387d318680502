// Reads, copies and compares the bytes of regular files, and spends no time on their holes.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>

namespace sandfork {

/// Calls `visit` with the start and end of each part of the file that is not a hole.
void for_each_extent(int file, const std::function<void(off_t start, off_t end)>& visit);

/// Calls `visit` with the bytes of each part that is not a hole, piece by piece.
void read_data(int file, const std::function<void(off_t offset, std::string_view bytes)>& visit);

/// Copies into an empty file, and shares the blocks where the filesystem can.
void copy_content(int from, int to, std::string_view subject);

bool same_content(int a, int b);

}  // namespace sandfork
