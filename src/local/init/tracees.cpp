#include "local/init/tracees.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <csignal>

namespace sandfork::init {
namespace {

constexpr int kAtSystemCall = SIGTRAP | 0x80;
/// Not because of a signal, nor because its process has been stopped.
constexpr int kFrozen = SIGTRAP | (PTRACE_EVENT_STOP << 8);

int kind_of_stop(int wait_status) { return wait_status >> 8; }

}  // namespace

void Tracees::notice(pid_t thread, int wait_status) {
  if (WIFSTOPPED(wait_status) && continue_write(thread, wait_status)) {
    ::ptrace(PTRACE_SYSCALL, thread, 0, 0);
    return;
  }
  writes_.erase(thread);
  if (!WIFSTOPPED(wait_status)) return;
  // A stop that is none of ptrace's own came with a signal, which the thread must still get.
  const int kind = kind_of_stop(wait_status);
  ::ptrace(PTRACE_DETACH, thread, 0, long{kind < kAtSystemCall ? kind : 0});
}

#ifdef __x86_64__
bool Tracees::continue_write(pid_t thread, int wait_status) {
  const int kind = kind_of_stop(wait_status);
  user_regs_struct registers{};
  if (::ptrace(PTRACE_GETREGS, thread, 0, &registers) < 0) return false;
  const auto result = static_cast<std::int64_t>(registers.rax);

  auto found = writes_.find(thread);
  bool goes_on = true;
  if (found == writes_.end()) {
    constexpr std::uint64_t kIn64BitMode = 0x33;
    const bool is_write = registers.cs == kIn64BitMode &&
                          (registers.orig_rax == SYS_write || registers.orig_rax == SYS_sendto);
    if (kind != kFrozen || !is_write || result <= 0 || registers.rax >= registers.rdx) return false;
    found =
        writes_.emplace(thread, Write{registers.rsi, registers.rdx, registers.rip, registers.rax})
            .first;
  } else if (kind == kAtSystemCall) {
    __ptrace_syscall_info call{};
    ::ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) return true;
    constexpr std::int64_t kInterrupted =
        -512;  // ERESTARTSYS. If by a signal, that is the next stop.
    if (result > 0) found->second.done += registers.rax;
    goes_on = result == kInterrupted || (result > 0 && found->second.done < found->second.size);
  } else if (kind == kFrozen) {
    return true;  // Between two parts.
  } else {
    goes_on = false;  // A real signal may cut a write short.
  }

  const Write& write = found->second;
  constexpr std::uint64_t kSyscallInstruction = 2;
  registers.rip = write.return_address - (goes_on ? kSyscallInstruction : 0);
  registers.rax = goes_on ? registers.orig_rax : write.done;
  registers.rsi = write.buffer + (goes_on ? write.done : 0);
  registers.rdx = write.size - (goes_on ? write.done : 0);
  ::ptrace(PTRACE_SETREGS, thread, 0, &registers);
  return goes_on;
}
#else
bool Tracees::continue_write(pid_t, int) { return false; }
#endif

}  // namespace sandfork::init
