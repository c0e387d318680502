#include "local/init/freezer.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/errors.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"

namespace sandfork::init {
namespace {

/// A system call that is under way has this long to return.
constexpr auto kFreezeLimit = 60s;

/// The result of one pass over all threads.
struct ThreadScan {
  std::vector<pid_t> all;
  bool any_running = false;
  /// The running threads that another process traces, so that init cannot.
  std::vector<pid_t> debugged;
};

/// A parent in `vfork`, or a thread in `exec` whose siblings init has not reaped, cannot stop until
/// the thaw. It cannot run or write either, so it counts as frozen.
bool waits_for_a_frozen_thread(const Procfs& proc, pid_t thread) {
  const std::string line = proc.read(thread, "syscall");
  const long call = parse_number<long>(split(line, ' ')[0]).value_or(-1);
#ifdef __x86_64__
  constexpr std::array<long, 3> kAlso{SYS_vfork, /* 32-bit clone */ 120, /* and vfork */ 190};
  if (std::ranges::count(kAlso, call) > 0) return true;
#endif
  return call == SYS_clone || call == SYS_execve || call == SYS_execveat;
}

/// Stops a thread. This fails if it has just exited or gained a tracer, and the next scan sees why.
void interrupt(pid_t thread) {
  // With the last three options, a child that is being forked at this moment starts stopped.
  constexpr long kOptions =
      PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  ::ptrace(PTRACE_SEIZE, thread, 0, kOptions);
  ::ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

void visit(const Procfs& proc, pid_t thread, ThreadScan& scan) {
  scan.all.push_back(thread);
  const std::string status = proc.read(thread, "status");
  const std::string_view state = value_of(status, "State:");
  const std::string_view tracer = value_of(status, "TracerPid:");
  if (state == "Z" || state == "t") return;
  const bool is_ours_to_trace = tracer == "0" || tracer == "1" || status.empty();
  if (is_ours_to_trace) interrupt(thread);
  if (tracer != "0" && (state == "T" || (state == "D" && waits_for_a_frozen_thread(proc, thread))))
    return;
  if (is_ours_to_trace) {
    scan.any_running = true;
  } else {
    scan.debugged.push_back(thread);
  }
}

ThreadScan scan_threads(const Procfs& proc, const std::set<pid_t>& spared) {
  ThreadScan scan;
  for (const pid_t pid : proc.pids()) {
    if (pid == 1) continue;
    for (const pid_t thread : proc.threads(pid)) {
      if (!spared.contains(thread)) visit(proc, thread, scan);
    }
  }
  return scan;
}

constexpr int kAtSystemCall = SIGTRAP | 0x80;
/// The stop that freezing causes, as opposed to one from a signal or from job control.
constexpr int kFrozen = SIGTRAP | (PTRACE_EVENT_STOP << 8);

int kind_of_stop(int wait_status) { return wait_status >> 8; }

}  // namespace

void Freezer::freeze(const std::set<pid_t>& spared) {
  const Procfs proc;
  const Deadline deadline = deadline_after(kFreezeLimit);
  // A scan takes time, so only two quiet ones in a row show that no thread slipped through.
  std::optional<std::vector<pid_t>> quiet;
  for (auto pause = 20us; !has_passed(deadline);) {
    ThreadScan scan = scan_threads(proc, spared);
    if (!scan.any_running && scan.debugged.empty()) {
      if (quiet == scan.all) return;
      quiet = std::move(scan.all);
      continue;
    }
    quiet.reset();
    // Signal debugged threads only once their tracers are frozen, or the tracers would resume them.
    if (!scan.any_running) {
      for (const pid_t thread : scan.debugged) stop_by_signal(thread);
    }
    std::this_thread::sleep_for(pause);
    pause = std::min<std::chrono::microseconds>(2 * pause, 10ms);
  }
  fail(ErrorCode::unavailable,
       "cannot freeze the sandbox: a process has not stopped after 60 s; check that the host "
       "allows ptrace");
}

/// Any signal stops a traced thread until its tracer runs. Debuggers pass SIGURG on in silence, so
/// it is tried first. SIGSTOP follows if the thread blocks SIGURG or waits for it.
void Freezer::stop_by_signal(pid_t thread) {
  const auto [deadline, is_first] = sigurg_deadlines_.try_emplace(thread, deadline_after(50ms));
  if (!is_first && !has_passed(deadline->second)) return;
  if (!is_first) stopped_.push_back(thread);
  ::syscall(SYS_tkill, thread, is_first ? SIGURG : SIGSTOP);
}

Freezer::~Freezer() {
  for (const pid_t thread : stopped_) ::kill(thread, SIGCONT);
}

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
    // This is ERESTARTSYS. If a signal caused it, that signal is the next stop.
    constexpr std::int64_t kInterrupted = -512;
    if (result > 0) found->second.done += registers.rax;
    goes_on = result == kInterrupted || (result > 0 && found->second.done < found->second.size);
  } else if (kind == kFrozen) {
    return true;  // The thread was frozen again between two parts of its write.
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
