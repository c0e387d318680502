#include "init/freezer.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>
#include <utility>

#include "base/errors.hpp"
#include "base/procfs.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"

namespace sandfork::init {
namespace {

using namespace std::chrono_literals;

/// A system call that is under way has this long to return.
constexpr auto kFreezeLimit = 60s;

/// One look at every thread.
struct Survey {
  std::vector<pid_t> all;
  bool any_moving = false;
  /// Moving, and traced by another process, so that we cannot.
  std::vector<pid_t> debugged;
};

/// A parent in `vfork`, or a thread in `exec` whose siblings we have not reaped, cannot stop until
/// we thaw. Nor can it run or write.
bool waits_for_a_frozen_thread(const Procfs& proc, pid_t thread) {
  const std::string line = proc.read(thread, "syscall");
  const long call = parse_number<long>(split(line, ' ')[0]).value_or(-1);
#ifdef __x86_64__
  constexpr std::array<long, 3> kAlso{SYS_vfork, /* 32-bit clone */ 120, /* and vfork */ 190};
  if (std::ranges::count(kAlso, call) > 0) return true;
#endif
  return call == SYS_clone || call == SYS_execve || call == SYS_execveat;
}

void seize(pid_t thread) {
  // A child that is being forked at this moment then starts stopped.
  constexpr long kOptions = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  // If it has just exited or gained a tracer, the next survey sees that.
  if (::ptrace(PTRACE_SEIZE, thread, 0, kOptions) == 0) ::ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

void visit(const Procfs& proc, pid_t thread, Survey& survey) {
  survey.all.push_back(thread);
  const std::string status = proc.read(thread, "status");
  const std::string_view state = value_of(status, "State:");
  const std::string_view tracer = value_of(status, "TracerPid:");
  if (state == "Z" || state == "t") return;
  if (tracer == "0") {
    seize(thread);
  } else if (state == "T" || (state == "D" && waits_for_a_frozen_thread(proc, thread))) {
    return;
  } else if (!status.empty() && tracer != "1") {
    survey.debugged.push_back(thread);
    return;
  }
  survey.any_moving = true;
}

Survey take_survey(const Procfs& proc) {
  Survey survey;
  for (const pid_t pid : proc.pids()) {
    if (pid == 1) continue;
    for (const pid_t thread : proc.threads(pid)) visit(proc, thread, survey);
  }
  return survey;
}

/// Any signal stops a traced thread until its tracer runs. Debuggers pass SIGURG on in silence.
int signal_that_stops(const Procfs& proc, pid_t thread) {
  const std::string status = proc.read(thread, "status");
  const std::string_view mask = value_of(status, "SigBlk:");
  std::uint64_t blocked = 0;
  std::from_chars(mask.begin(), mask.end(), blocked, 16);
  return ((blocked >> (SIGURG - 1)) & 1U) == 0 ? SIGURG : SIGSTOP;
}

}  // namespace

void Freezer::freeze() {
  const Procfs proc;
  const Deadline deadline = deadline_after(kFreezeLimit);
  // A survey takes time, so only two quiet ones in a row show that nothing slipped through.
  std::optional<std::vector<pid_t>> quiet;
  for (auto pause = 20us; !has_passed(deadline);) {
    Survey survey = take_survey(proc);
    if (!survey.any_moving && survey.debugged.empty()) {
      if (quiet == survey.all) return;
      quiet = std::move(survey.all);
      continue;
    }
    quiet.reset();
    // Only once their tracers are frozen, or those would let them go on.
    for (const pid_t thread : survey.any_moving ? std::vector<pid_t>() : survey.debugged) {
      const int number = signal_that_stops(proc, thread);
      if (number == SIGSTOP) signalled_.push_back(thread);
      ::syscall(SYS_tkill, thread, number);
    }
    std::this_thread::sleep_for(pause);
    pause = std::min<std::chrono::microseconds>(2 * pause, 10ms);
  }
  fail(ErrorCode::unavailable,
       "cannot freeze the sandbox: a process has not stopped after 60 s; is ptrace disabled?");
}

void Freezer::thaw() {
  for (const pid_t thread : std::exchange(signalled_, {})) ::kill(thread, SIGCONT);
}

void Freezer::release(pid_t thread, int wait_status) {
  // A stop that is no ptrace event came with a signal, which the thread must still get.
  const long signal = (wait_status >> 16) == 0 ? WSTOPSIG(wait_status) : 0;
  ::ptrace(PTRACE_DETACH, thread, 0, signal);
}

}  // namespace sandfork::init
