// Stops and resumes every process of the sandbox. This code runs inside the sandbox, in init.
//
// It uses ptrace, which needs no cgroup, and which a parent does not notice as it would SIGSTOP. A
// traced thread stays stopped until init hands it to `Tracees`.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::init {

/// Stops the threads. Init must hand no thread to `Tracees` while a `Freezer` exists.
class Freezer {
 public:
  Freezer() = default;
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer();

  /// Returns once no thread can run except init's own and those in `spared`.
  void freeze(const std::set<pid_t>& spared = {});

 private:
  void stop_by_signal(pid_t thread);

  /// For each thread that a debugger traces, the time by which SIGURG should have stopped it.
  std::map<pid_t, Deadline> sigurg_deadlines_;
  std::vector<pid_t> stopped_;
};

/// Resumes frozen threads.
///
/// Freezing cuts short a write that was waiting for room in a pipe, a socket or a terminal, with no
/// error, and some programs then drop the rest: `python -u` does. So such a thread is made to write
/// the rest, and stays traced until it can be given the whole count. That works on x86-64 only.
class Tracees {
 public:
  /// Takes each status that `wait` reports for any child or thread, and resumes a stopped thread.
  void notice(pid_t thread, int wait_status);

 private:
  /// An interrupted write as the program made it, and how many of its bytes have been written.
  struct Write {
    std::uint64_t buffer;
    std::uint64_t size;
    std::uint64_t return_address;
    std::uint64_t done = 0;
  };

  /// Makes the thread finish an interrupted write. Returns whether it has to stay traced.
  bool continue_write(pid_t thread, int wait_status);

  std::map<pid_t, Write> writes_;
};

}  // namespace sandfork::init
