// Reading a /proc: the host's, or that of a sandbox. A process may be gone at any moment.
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
  /// With that of the children it has waited for.
  std::chrono::milliseconds cpu_time{};
  std::uint32_t threads = 0;
  /// Clock ticks since boot. With the id, this names a process for the length of one boot.
  std::uint64_t started = 0;
  std::uint64_t resident_bytes = 0;
};

class Procfs {
 public:
  /// The one that is mounted on our /proc.
  Procfs();
  explicit Procfs(Fd dir) : dir_(std::move(dir)) {}

  int fd() const { return dir_.get(); }
  /// A file of a process or thread, such as `status`. Empty if it is gone.
  std::string read(pid_t id, const std::string& file) const;
  /// The names in one of its folders, such as `fd`.
  std::vector<std::string> list(pid_t id, const std::string& folder) const;

  std::vector<pid_t> pids() const;
  std::vector<pid_t> threads(pid_t pid) const;
  std::optional<ProcessStatus> status(pid_t pid) const;
  std::map<pid_t, ProcessStatus> all() const;

 private:
  Fd dir_;
};

/// The word after `key` at the start of a line, as in `status` and in the files of cgroups.
std::string_view value_of(std::string_view text, std::string_view key);

/// Differs after every restart of the machine.
const std::string& boot_id();

/// Names a process beyond doubt, even after its id has been reused.
struct ProcessIdentity {
  std::string boot{};
  std::int32_t pid = 0;
  std::uint64_t started = 0;
};

ProcessIdentity identify(pid_t pid);
/// As `open_process`, for that very process.
Fd open_process(const ProcessIdentity& identity);
bool is_running(const ProcessIdentity& identity);

}  // namespace sandfork
