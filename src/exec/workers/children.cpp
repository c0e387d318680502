#include "exec/workers/children.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>

#include "base/errors.hpp"
#include "base/sys/procfs.hpp"

namespace sandfork::exec {

ChildEvents::ChildEvents() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  signals_ = own(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "watch child processes");
}

bool ChildEvents::reap(const std::function<void(pid_t, int)>& on_change) const {
  signalfd_siginfo unused{};
  check_unless(EAGAIN, ::read(fd(), &unused, sizeof unused), "watch child processes");
  for (;;) {
    int status = 0;
    const pid_t pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
    if (pid <= 0) return pid == 0;
    on_change(pid, status);
  }
}

bool signal_descendants(int number, const std::set<pid_t>& spared) {
  const auto processes = Procfs().all();
  std::multimap<pid_t, pid_t> children;
  for (const auto& [pid, status] : processes) {
    if (!spared.contains(pid)) children.emplace(status.parent, pid);
  }

  bool found = false;
  for (std::vector<pid_t> parents{::getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      const pid_t pid = child.mapped();
      // A signal to the group also reaches members forked since the list was read.
      const pid_t group = processes.at(pid).group;
      if (number == SIGKILL && group > 1 && group != ::getpgrp()) ::kill(-group, number);
      ::kill(pid, number);
      parents.push_back(pid);
      found = true;
    }
  }
  return found;
}

pid_t WorkerProcesses::fork(Channel& channel, std::vector<int> keep,
                            const std::function<void()>& work) {
  const pid_t pid = ::fork();
  if (pid > 0) return *pids_.insert(pid).first;
  int status = EXIT_SUCCESS;
  try {
    if (pid < 0)
      throw Error(
          ErrorCode::exhausted,
          "the sandbox cannot start another process: it has too many; end some, or raise its "
          "limit on processes")
          .with_detail(ErrorDetail::process_limit);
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

bool WorkerProcesses::reap(const std::function<void(pid_t, int)>& on_change) {
  return children_.reap([&](pid_t pid, int status) {
    if (on_change) on_change(pid, status);
    if (WIFSTOPPED(status)) {
      if (pids_.contains(pid)) ::kill(pid, SIGCONT);
    } else if (pids_.erase(pid) > 0 && status != 0) {
      has_orphans_ = true;
    }
  });
}

Deadline WorkerProcesses::next_check() const {
  return has_orphans_ ? deadline_after(std::chrono::milliseconds(5)) : std::nullopt;
}

void WorkerProcesses::kill_orphans() {
  if (has_orphans_) has_orphans_ = signal_descendants(SIGKILL, pids_);
}

}  // namespace sandfork::exec
