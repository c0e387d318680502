#include "support/crash.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/sys/fd.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

bool is_step(std::uint64_t call) {
  static const std::set<std::uint64_t> steps{
#ifdef SYS_mkdir
      SYS_mkdir,           SYS_rmdir,     SYS_renameat,
#endif
      SYS_mkdirat,         SYS_renameat2, SYS_symlinkat, SYS_mknodat, SYS_unlinkat,
      SYS_linkat,          SYS_syncfs,    SYS_write,     SYS_sendmsg, SYS_fsetxattr,
      SYS_copy_file_range, SYS_fallocate, SYS_ftruncate};
  return steps.contains(call);
}

/// Init traces the sandbox itself, and a setuid program does not work while it is traced.
bool must_run_untraced(pid_t pid, const __ptrace_syscall_info& info) {
  if (info.entry.nr != SYS_execve) return info.entry.nr == SYS_execveat;
  std::array<char, 256> path{};
  const iovec ours{path.data(), path.size() - 1};
  // NOLINTNEXTLINE(*-int-to-ptr)
  const iovec theirs{reinterpret_cast<void*>(info.entry.args[0]), path.size() - 1};
  ::process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
  return std::string_view(path.data()).ends_with("idmap");
}

void go_on(pid_t pid, int status, const __ptrace_syscall_info& info) {
  const bool is_signal = info.op == PTRACE_SYSCALL_INFO_NONE && (status >> 16) == 0;
  ::ptrace(PTRACE_SYSCALL, pid, 0, is_signal ? WSTOPSIG(status) : 0);
}

/// Returns whether it got as far as killing.
bool trace(int steps_left, Victims victims) {
  std::set<pid_t> traced;
  bool is_counting = false;
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, __WALL)) > 0;) {
    traced.erase(pid);
    if (!WIFSTOPPED(status)) continue;
    __ptrace_syscall_info info{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info);
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
      if (must_run_untraced(pid, info)) {
        ::ptrace(PTRACE_DETACH, pid, 0, 0);
        continue;
      }
      if (info.entry.nr == SYS_getsid) is_counting = true;
      if (is_counting && is_step(info.entry.nr) && steps_left-- == 0) {
        for (const pid_t other : victims == Victims::all ? traced : std::set<pid_t>())
          ::kill(other, SIGKILL);
        ::kill(pid, SIGKILL);
        return true;
      }
    }
    traced.insert(pid);
    go_on(pid, status, info);
  }
  return false;
}

}  // namespace

void begin_counting() { std::ignore = ::getsid(0); }

bool crash_at_step(int step, Victims victims, const std::function<void()>& scenario) {
  Pipe alive = make_pipe();
  // The tracer is a process of its own, so that its exit detaches the survivors.
  const int status = in_child([&] {
    Pipe attached = make_pipe();
    const pid_t pid = start_child([&] {
      attached.write.reset();
      read_all(attached.read.get(), 1, "a pipe");
      scenario();
    });
    constexpr long kOptions =
        PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    ::ptrace(PTRACE_SEIZE, pid, 0, kOptions);
    ::ptrace(PTRACE_INTERRUPT, pid, 0, 0);
    attached.write.reset();
    ::_exit(trace(step, victims) ? 1 : 0);
  });
  alive.write.reset();
  read_all(alive.read.get(), 1, "a pipe");
  return status != 0;
}

}  // namespace sandfork::test
