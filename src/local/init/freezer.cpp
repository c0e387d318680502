#include "local/init/freezer.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/errors.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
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

/// If it has just exited or gained a tracer, this fails, and the next survey sees why.
void interrupt(pid_t thread) {
  // With the last three, a child that is being forked at this moment starts stopped.
  constexpr long kOptions =
      PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
  ::ptrace(PTRACE_SEIZE, thread, 0, kOptions);
  ::ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

void visit(const Procfs& proc, pid_t thread, Survey& survey) {
  survey.all.push_back(thread);
  const std::string status = proc.read(thread, "status");
  const std::string_view state = value_of(status, "State:");
  const std::string_view tracer = value_of(status, "TracerPid:");
  if (state == "Z" || state == "t") return;
  const bool is_ours_to_trace = tracer == "0" || tracer == "1" || status.empty();
  if (is_ours_to_trace) interrupt(thread);
  if (tracer != "0" && (state == "T" || (state == "D" && waits_for_a_frozen_thread(proc, thread))))
    return;
  if (is_ours_to_trace) {
    survey.any_moving = true;
  } else {
    survey.debugged.push_back(thread);
  }
}

Survey take_survey(const Procfs& proc, const std::set<pid_t>& spared) {
  Survey survey;
  for (const pid_t pid : proc.pids()) {
    if (pid == 1) continue;
    for (const pid_t thread : proc.threads(pid)) {
      if (!spared.contains(thread)) visit(proc, thread, survey);
    }
  }
  return survey;
}

}  // namespace

void Freezer::freeze(const std::set<pid_t>& spared) {
  const Procfs proc;
  const Deadline deadline = deadline_after(kFreezeLimit);
  // A survey takes time, so only two quiet ones in a row show that nothing slipped through.
  std::optional<std::vector<pid_t>> quiet;
  for (auto pause = 20us; !has_passed(deadline);) {
    Survey survey = take_survey(proc, spared);
    if (!survey.any_moving && survey.debugged.empty()) {
      if (quiet == survey.all) return;
      quiet = std::move(survey.all);
      continue;
    }
    quiet.reset();
    // Only once their tracers are frozen, or those would let them go on.
    if (!survey.any_moving) {
      for (const pid_t thread : survey.debugged) stop_by_signal(thread);
    }
    std::this_thread::sleep_for(pause);
    pause = std::min<std::chrono::microseconds>(2 * pause, 10ms);
  }
  fail(ErrorCode::unavailable,
       "cannot freeze the sandbox: a process has not stopped after 60 s; is ptrace disabled?");
}

/// Any signal stops a traced thread until its tracer runs. Debuggers pass SIGURG on in silence, but
/// the thread may block it or wait for it.
void Freezer::stop_by_signal(pid_t thread) {
  const auto [nudge, is_first] = nudged_.try_emplace(thread, deadline_after(50ms));
  if (!is_first && !has_passed(nudge->second)) return;
  if (!is_first) stopped_.push_back(thread);
  ::syscall(SYS_tkill, thread, is_first ? SIGURG : SIGSTOP);
}

Freezer::~Freezer() {
  for (const pid_t thread : stopped_) ::kill(thread, SIGCONT);
}

}  // namespace sandfork::init
