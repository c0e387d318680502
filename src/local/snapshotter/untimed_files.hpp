// Finds the files whose content can change while their ctime does not. A write through a shared
// mapping sets it only if the page was clean. An asynchronous write sets it when it is submitted,
// and a freeze does not wait for its data to land.
#pragma once

#include <span>
#include <unordered_set>

#include "local/snapshotter/manifest.hpp"

namespace sandfork::snapshotter {

struct Writers {
  /// The inodes in the writable layer of the files that are mapped for writing.
  std::unordered_set<ino_t> mapped;
  bool has_async_io;
  /// Whether there is time to flush a large file, because the sandbox does not wait for the pass.
  bool may_flush;
};

/// Sets `is_untimed` for files that are about to be read. A file that may have a write in flight is
/// also marked dirty, since the kernel reports the end of that write late or not at all.
void mark_untimed_files(std::span<File* const> files, int upper, const Writers& writers);

}  // namespace sandfork::snapshotter
