// Reads a sandbox's own /proc, to measure its processes and to find the files that they can write
// to. The sandbox controls part of that text, so none of it is trusted.
#pragma once

#include <sandfork/limits.hpp>

#include "base/sys/procfs.hpp"
#include "local/snapshotter/protocol.hpp"

namespace sandfork::keeper {

/// The sandbox must be frozen. `device` is that of its overlay, and `upper` is its writable layer.
snapshotter::OpenFiles find_open_files(const Procfs& proc, dev_t device, int upper);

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
