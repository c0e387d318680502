#include "exec/workers/workers.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "exec/workers/descendants.hpp"

namespace sandfork::exec {

pid_t Workers::fork(Channel& channel, std::vector<int> keep, const std::function<void()>& work) {
  const pid_t pid = ::fork();
  if (pid > 0) return *pids_.insert(pid).first;
  int status = EXIT_SUCCESS;
  try {
    if (pid < 0)
      fail(ErrorCode::exhausted, "the sandbox cannot start another process: it has too many");
    keep.insert(keep.end(), {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, channel.fd()});
    close_all_but(keep);
    work();
  } catch (const std::exception&) {
    report_current_error(channel);
    status = EXIT_FAILURE;
  }
  if (pid == 0) ::_exit(status);
  return pid;
}

bool Workers::reap(const std::function<void(pid_t, int)>& on_change) {
  return children_.reap([&](pid_t pid, int status) {
    if (on_change) on_change(pid, status);
    if (WIFSTOPPED(status)) {
      if (pids_.contains(pid)) ::kill(pid, SIGCONT);
    } else if (pids_.erase(pid) > 0 && status != 0) {
      has_strays_ = true;
    }
  });
}

Deadline Workers::next_look() const {
  return has_strays_ ? deadline_after(std::chrono::milliseconds(5)) : std::nullopt;
}

void Workers::kill_strays() {
  if (has_strays_) has_strays_ = signal_descendants(SIGKILL, pids_);
}

}  // namespace sandfork::exec
