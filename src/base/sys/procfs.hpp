// Reads the host's /proc or a sandbox's. Any process may be gone at any moment.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork {

struct ProcessStatus {
  pid_t parent = 0;
  pid_t group = 0;
  /// The CPU time of the process and of the children that it has waited for.
  std::chrono::milliseconds cpu_time{};
  std::uint32_t threads = 0;
  /// The start time in clock ticks since boot. With the id, it names one process of this boot.
  std::uint64_t started = 0;
  std::uint64_t resident_bytes = 0;
};

class Procfs {
 public:
  /// Opens the procfs that is mounted on our own /proc.
  Procfs();
  explicit Procfs(Fd dir) : dir_(std::move(dir)) {}

  int fd() const { return dir_.get(); }
  /// Reads a file of a process or thread, such as `status`. The result is empty if that has ended.
  std::string read(pid_t id, const std::string& file) const;
  /// Lists a folder of a process or thread, such as `fd`.
  std::vector<std::string> list(pid_t id, const std::string& folder) const;

  std::vector<pid_t> pids() const;
  std::vector<pid_t> threads(pid_t pid) const;
  std::optional<ProcessStatus> status(pid_t pid) const;
  std::map<pid_t, ProcessStatus> all() const;

 private:
  Fd dir_;
};

/// Returns the word after `key` at the start of a line, as in `status` and in the files of cgroups.
std::string_view value_of(std::string_view text, std::string_view key);

/// Returns an id that differs after every restart of the machine.
const std::string& boot_id();

/// Names a process beyond doubt, even after its id has been reused.
struct ProcessIdentity {
  std::string boot{};
  std::int32_t pid = 0;
  std::uint64_t started = 0;
};

ProcessIdentity identify(pid_t pid);
/// Returns a pidfd of exactly that process, or no descriptor if it is gone.
Fd open_process(const ProcessIdentity& identity);
bool is_running(const ProcessIdentity& identity);

}  // namespace sandfork
