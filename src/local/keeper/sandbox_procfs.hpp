// Reads a sandbox's own /proc, to measure its processes and to find files that a live snapshot must
// hash. The sandbox controls part of that text, so none of it is trusted.
#pragma once

#include <set>

#include <sandfork/limits.hpp>

#include "base/sys/procfs.hpp"

namespace sandfork::keeper {

/// Returns the inodes in `upper` of the files whose content can change while their times do not. A
/// write through a shared mapping need not set a time. An asynchronous direct write sets it when it
/// is submitted, and a freeze does not wait for its data to land.
std::set<ino_t> find_untimed_files(const Procfs& proc, int upper);

/// Fills in the CPU time and the count of processes.
Usage count_processes(const Procfs& proc);

struct MemoryUse {
  /// Shared pages count once. Cached files do not count, since the kernel can drop them.
  std::uint64_t bytes = 0;
  /// The process that uses the most memory, other than init.
  pid_t largest = 0;
};
MemoryUse measure_memory(const Procfs& proc);
/// Returns an upper bound on what `measure_memory` finds, at a much lower cost.
std::uint64_t resident_bytes(const Procfs& proc);

/// Returns the disk space of the files that are deleted but still open.
std::uint64_t bytes_in_deleted_files(const Procfs& proc, dev_t device);

}  // namespace sandfork::keeper
