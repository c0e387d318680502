#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>

namespace sandfork::init {

/// Lets frozen threads go.
///
/// Freezing cuts short a write that was waiting for room in a pipe, a socket or a terminal, with no
/// error, and some programs then drop the rest: `python -u` does. So such a thread is made to write
/// the rest, and stays traced until it can be given the whole count. This is for x86-64 only.
class Tracees {
 public:
  /// For each status that `wait` reports, of any child or thread.
  void notice(pid_t thread, int wait_status);

 private:
  /// The call as the program made it, and how far it has come.
  struct Write {
    std::uint64_t buffer;
    std::uint64_t size;
    std::uint64_t return_address;
    std::uint64_t done = 0;
  };

  /// Returns whether the thread is to stay traced.
  bool continue_write(pid_t thread, int wait_status);

  std::map<pid_t, Write> writes_;
};

}  // namespace sandfork::init
