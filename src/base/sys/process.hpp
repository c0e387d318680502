// Starting, naming and ending processes of the host.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork {

/// A null-ended array of the strings, for `exec`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Returns nothing for a variable that is unset or empty.
std::optional<std::string> environment_variable(const char* name);

/// Looks in `PATH`.
std::optional<std::string> find_program(std::string_view name);

/// Puts every signal back to its default, and blocks none.
void reset_signals();

struct SpawnOptions {
  /// The child's number for each of our descriptors. It gets no others, and `/dev/null` as those of
  /// 0, 1 and 2 that are not here.
  std::map<int, int> fds{};
  /// Default: ours.
  std::optional<std::vector<std::string>> env{};
  /// The path to run, where that is not `argv[0]`.
  std::optional<std::string> program{};
};

/// A child in a session of its own, which the destructor kills if it has not been waited for.
class Child {
 public:
  /// `argv[0]` is a path. Safe in a program that has threads.
  static Child spawn(const std::vector<std::string>& argv, const SpawnOptions& options = {});

  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  Child& operator=(Child&&) = delete;
  ~Child();

  /// Returns the status as a shell reports it.
  int wait();
  void signal_group(int number) const;

 private:
  explicit Child(pid_t pid) : pid_(pid) {}

  pid_t pid_;
};

/// What a shell reports for a status from `wait`.
int shell_status(int wait_status);

/// `fork` with `CLONE_*` flags, for a process that has no other threads. The parent gets in `child`
/// what `open_process` would give.
pid_t fork_with(unsigned long flags, std::string_view action, Fd* child = nullptr);

/// A descriptor that becomes readable when the process has ended; none if it is already gone.
Fd open_process(pid_t pid);
void signal_process(const Fd& process, int number);

}  // namespace sandfork
