// What a sandbox's own /proc tells its keeper. The text in it is partly the sandbox's to choose.
#pragma once

#include <set>

#include <sandfork/limits.hpp>

#include "base/sys/procfs.hpp"

namespace sandfork::keeper {

/// The inodes in `upper` of the files whose content can change while their times do not. A write
/// through a shared mapping need not set a time. An asynchronous direct write sets it when it is
/// submitted, and a freeze does not wait for its data to land.
std::set<ino_t> find_untimed_files(const Procfs& proc, int upper);

/// Fills in the CPU time and the count of processes.
Usage count_processes(const Procfs& proc);

struct MemoryUse {
  /// Without files, which the kernel can drop, and with what is shared counted once.
  std::uint64_t bytes = 0;
  /// Never init.
  pid_t largest = 0;
};
MemoryUse measure_memory(const Procfs& proc);
/// No less than that, and much cheaper to find.
std::uint64_t resident_bytes(const Procfs& proc);

/// The disk that is taken by files which are open but have no name.
std::uint64_t bytes_in_deleted_files(const Procfs& proc, dev_t device);

}  // namespace sandfork::keeper
