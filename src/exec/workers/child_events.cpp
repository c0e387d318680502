#include "exec/workers/child_events.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/errors.hpp"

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

}  // namespace sandfork::exec
