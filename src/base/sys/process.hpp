// Starts, signals and waits for processes of the host.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork {

/// Returns a null-terminated array of the strings, for `exec`.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// Returns nothing for a variable that is unset or empty.
std::optional<std::string> environment_variable(const char* name);

/// Returns the path of a program in `PATH`.
std::optional<std::string> find_program(std::string_view name);

/// Puts every signal back to its default, and blocks none.
void reset_signals();

struct SpawnOptions {
  /// Maps each descriptor of the child to one of ours. The child gets no others, except `/dev/null`
  /// as any of 0, 1 and 2 that is missing here.
  std::map<int, int> fds{};
  /// The child's environment. If it is unset, the child inherits ours.
  std::optional<std::vector<std::string>> env{};
  /// The path to run, where that is not `argv[0]`.
  std::optional<std::string> program{};
};

/// A child in a session of its own, which the destructor kills if it has not been waited for.
class Child {
 public:
  /// Starts the program at the path `argv[0]`. This is safe in a program that has threads.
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

/// Returns the exit code that a shell would report for a status from `wait`.
int shell_status(int wait_status);

/// Forks with `CLONE_*` flags, in a process that has no other threads. If `child` is given, the
/// parent gets the child's pidfd in it.
pid_t fork_with(unsigned long flags, std::string_view action, Fd* child = nullptr);

/// Returns a pidfd, which is readable once the process has ended, or none if it is already gone.
Fd open_process(pid_t pid);
void signal_process(const Fd& process, int number);

}  // namespace sandfork
