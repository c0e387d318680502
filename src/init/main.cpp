// PID 1 of a sandbox. It forks a worker for each command and file call, and reaps. When it exits,
// the kernel ends every other process of the sandbox.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <set>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "init/child_events.hpp"
#include "init/descendants.hpp"
#include "init/file_worker.hpp"
#include "init/prepare.hpp"
#include "init/protocol.hpp"
#include "init/supervisor.hpp"

namespace sandfork::init {
namespace {

using namespace std::chrono_literals;

class Init {
 public:
  explicit Init(Channel& keeper) : keeper_(&keeper) {}

  void run() {
    for (;;) {
      std::array fds{pollfd{keeper_->fd(), POLLIN, 0}, pollfd{children_.fd(), POLLIN, 0}};
      wait_for(fds, {.deadline = has_strays_ ? deadline_after(5ms) : std::nullopt});
      if (fds[0].revents != 0 && !keeper_->fill()) return;
      while (const auto frame = keeper_->take()) obey(*frame);

      if (fds[1].revents != 0 || terminating_) {
        const bool any_left = children_.reap([&](pid_t pid, int status) { notice(pid, status); });
        if (terminating_ && !any_left) return;
      }
      if (has_strays_) has_strays_ = kill_descendants(workers_);
    }
  }

 private:
  void obey(const Frame& frame) {
    if (frame.is<ForkSupervisor>()) {
      Channel channel(keeper_->take_fd());
      fork_worker(channel, {}, [&] { supervise(channel); });
    } else if (frame.is<ForkFileWorker>()) {
      const std::string user = frame.as<ForkFileWorker>().user;
      Channel client(keeper_->take_fd());
      Channel busy(keeper_->take_fd());
      fork_worker(client, {busy.fd()}, [&] {
        {
          // Before the answer, so that a snapshot which follows it finds no transfer.
          const ScopeGuard idle([&] { busy.finish_sending(); });
          serve_file_request(client, user);
        }
        client.send(Done{});
      });
    } else if (frame.is<Terminate>()) {
      terminating_ = true;
      ::kill(-1, SIGTERM);
    } else {
      prepare(frame.as<Prepare>());
      keeper_->send(Done{});
    }
  }

  template <class Work>
  void fork_worker(Channel& channel, std::vector<int> keep, const Work& work) {
    const pid_t pid = ::fork();
    if (pid > 0) {
      workers_.insert(pid);
      return;
    }
    int status = EXIT_SUCCESS;
    try {
      if (pid < 0) {
        fail(ErrorCode::exhausted, "the sandbox cannot start another process: it has too many");
      }
      keep.insert(keep.end(), {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, channel.fd()});
      close_all_but(keep);
      work();
    } catch (const std::exception&) {
      report_current_error(channel);
      status = EXIT_FAILURE;
    }
    if (pid == 0) ::_exit(status);
  }

  /// The sandbox's root can signal workers. It gains nothing: a stopped one is continued, and the
  /// processes of one that dies come to us and are killed.
  void notice(pid_t pid, int status) {
    if (!workers_.contains(pid)) return;
    if (WIFSTOPPED(status)) {
      ::kill(pid, SIGCONT);
      return;
    }
    workers_.erase(pid);
    if (status != 0) has_strays_ = true;
  }

  Channel* keeper_;
  ChildEvents children_;
  std::set<pid_t> workers_;
  bool has_strays_ = false;
  bool terminating_ = false;
};

void shield_from_the_sandbox() {
  // Not dumpable: nothing inside can trace us or our workers, or reach our descriptors in /proc.
  check(::prctl(PR_SET_DUMPABLE, 0), "protect init");
  check(::prctl(PR_SET_NAME, "sandfork-init"), "name init");
  sigset_t all;
  ::sigfillset(&all);
  check(::sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
}

}  // namespace
}  // namespace sandfork::init

int main() {
  using namespace sandfork;
  Channel keeper{Fd(init::kKeeperFd)};
  try {
    init::shield_from_the_sandbox();
    keeper.send(Done{});
    init::Init(keeper).run();
    return EXIT_SUCCESS;
  } catch (...) {
    report_current_error(keeper);
    return EXIT_FAILURE;
  }
}
