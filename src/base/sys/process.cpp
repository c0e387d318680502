#include "base/sys/process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> find_program(std::string_view name) {
  const std::string path = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view dir : split(path, ':')) {
    if (!dir.starts_with('/')) continue;
    std::string candidate = std::string(dir) + "/" + std::string(name);
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

void reset_signals() {
  // Call the kernel directly. The C library will not touch the two signals that it reserves, which
  // its `posix_spawn` leaves ignored.
  const std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, default_action.data(), nullptr, sizeof(std::uint64_t));
  }
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

Child Child::spawn(const std::vector<std::string>& argv, const SpawnOptions& options) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const ScopeGuard free_actions([&] { ::posix_spawn_file_actions_destroy(&actions); });
  const int past_last = std::max(options.fds.empty() ? 0 : options.fds.rbegin()->first + 1, 3);
  // The copies lie above all targets, so that no `dup2` overwrites the source of a later one.
  std::vector<Fd> sources;
  for (int target = 0; target < past_last; ++target) {
    if (const auto given = options.fds.find(target); given != options.fds.end()) {
      sources.push_back(duplicate(given->second, past_last));
      ::posix_spawn_file_actions_adddup2(&actions, sources.back().get(), target);
    } else {
      ::posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    }
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, past_last);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  const ScopeGuard free_attributes([&] { ::posix_spawnattr_destroy(&attributes); });
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const std::vector<char*> env = options.env ? c_strings(*options.env) : std::vector<char*>();
  const int error =
      ::posix_spawn(&pid, options.program.value_or(argv.at(0)).c_str(), &actions, &attributes,
                    c_strings(argv).data(), options.env ? env.data() : environ);
  if (error != 0) fail_errno("start", argv[0], error);
  return Child(pid);
}

Child::~Child() {
  // A program that ignores SIGCHLD has no child left to kill, and the id may be another's by now.
  if (pid_ == 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

int Child::wait() {
  int status = 0;
  const pid_t pid = std::exchange(pid_, 0);
  check(TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)), "wait for a child process");
  return shell_status(status);
}

void Child::signal_group(int number) const {
  if (pid_ != 0) ::kill(-pid_, number);
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

pid_t fork_with(unsigned long flags, std::string_view action, Fd* child) {
  int process = -1;
  if (child != nullptr) flags |= CLONE_PIDFD;
  const long pid = check(::syscall(SYS_clone, flags | SIGCHLD, 0, &process, 0, 0), action);
  if (child != nullptr && pid != 0) *child = Fd(process);
  return static_cast<pid_t>(pid);
}

Fd open_process(pid_t pid) {
  Fd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  check_unless(ESRCH, process.get(), "watch a process");
  return process;
}

void signal_process(const Fd& process, int number) {
  check_unless(ESRCH, ::syscall(SYS_pidfd_send_signal, process.get(), number, nullptr, 0),
               "signal a process");
}

}  // namespace sandfork
