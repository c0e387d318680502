// Tells from `stat` alone that a file is as it was, so that what was read from it can be reused.
#pragma once

#include <chrono>
#include <cstdint>
#include <tuple>

#include <sandfork/types.hpp>

#include "base/sys/files.hpp"

namespace sandfork {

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

  /// Whether an edit after `now` would get a new time. Some filesystems keep only whole seconds.
  bool has_settled(Time now) const {
    using namespace std::chrono;
    const Time then{seconds(changed_seconds) + nanoseconds(changed_nanoseconds)};
    return now - then > (changed_nanoseconds == 0 ? 2000ms : 20ms);
  }

  bool operator==(const FileStamp&) const = default;
};

}  // namespace sandfork
