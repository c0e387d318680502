// Tells from `stat` alone that a file is as it was, so that what was read from it can be reused.
#pragma once

#include <cstdint>
#include <ctime>
#include <ratio>
#include <tuple>

#include "base/sys/files.hpp"

namespace sandfork {

inline std::int64_t in_nanoseconds(const timespec& time) {
  return (time.tv_sec * std::nano::den) + time.tv_nsec;
}

/// Returns the earliest ctime, in nanoseconds, that a file can get from now on.
inline std::int64_t file_clock() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return in_nanoseconds(now);
}

/// Whether an edit would replace this ctime once `file_clock` has read `clock`. Some filesystems
/// round times down to one or two seconds.
inline bool has_ctime_settled(std::int64_t ctime, std::int64_t clock) {
  return ctime <= clock - (ctime % std::nano::den == 0 ? 2 * std::nano::den : 1);
}

/// Some part of this changes with any edit of a file that has settled.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t changed_seconds = 0;
  std::int64_t changed_nanoseconds = 0;
  std::int64_t modified_seconds = 0;
  std::int64_t modified_nanoseconds = 0;
  static auto fields(auto& m) {
    return std::tie(m.device, m.inode, m.size, m.changed_seconds, m.changed_nanoseconds,
                    m.modified_seconds, m.modified_nanoseconds);
  }

  static FileStamp of(const Stat& status) {
    return {status.st_dev,         status.st_ino,          status.st_size,
            status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_mtim.tv_sec,
            status.st_mtim.tv_nsec};
  }

  /// Whether an edit would change the stamp once `file_clock` has read `clock`. This adds a margin
  /// of 10 ms, since a user's files may lie on exFAT or on a server, with a coarser clock.
  bool has_settled(std::int64_t clock) const {
    return has_ctime_settled(in_nanoseconds({changed_seconds, changed_nanoseconds}),
                             clock - (std::nano::den / 100));
  }

  bool operator==(const FileStamp&) const = default;
};

}  // namespace sandfork
