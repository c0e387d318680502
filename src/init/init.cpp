#include "init/init.hpp"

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
#include "init/freezer.hpp"
#include "init/prepare.hpp"
#include "init/privileges.hpp"
#include "init/protocol.hpp"
#include "init/rebuild.hpp"
#include "init/rename_assist.hpp"
#include "init/supervisor.hpp"
#include "init/tracees.hpp"

namespace sandfork::init {
namespace {

using namespace std::chrono_literals;

class Init {
 public:
  Init(Channel& keeper, Fd renames) : keeper_(&keeper), renames_(std::move(renames)) {
    if (renames_) tune_rename_listener(renames_);
  }

  void run() {
    for (;;) {
      std::array fds{pollfd{keeper_->fd(), POLLIN, 0}, pollfd{children_.fd(), POLLIN, 0},
                     pollfd{renames_.get(), POLLIN, 0}};
      wait_for(fds, {.deadline = has_strays_ ? deadline_after(5ms) : std::nullopt});
      if (fds[2].revents != 0) assist_rename(renames_);
      if (fds[0].revents != 0 && !keeper_->fill()) return;
      while (const auto frame = keeper_->take()) obey(*frame);

      if ((fds[1].revents != 0 || terminating_) && !reap() && terminating_) return;
      if (has_strays_) has_strays_ = kill_descendants(workers_);
    }
  }

 private:
  void obey(const Frame& frame) {
    if (frame.is<Freeze>()) {
      stay_frozen();  // Each thread that it stopped has sent a SIGCHLD, so `reap` is next.
    } else if (frame.is<ForkSupervisor>()) {
      Channel channel(keeper_->take_fd());
      fork_worker(channel, {}, frame.as<ForkSupervisor>().limits, [&] { supervise(channel); });
    } else if (frame.is<ForkFileWorker>()) {
      const auto request = frame.as<ForkFileWorker>();
      Channel client(keeper_->take_fd());
      Channel busy(keeper_->take_fd());
      fork_worker(client, {busy.fd()}, request.limits, [&] {
        {
          // Before the answer, so that a snapshot which follows it finds no transfer.
          const ScopeGuard idle([&] { busy.finish_sending(); });
          serve_file_request(client, request.user);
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

  void stay_frozen() {
    Freezer freezer;
    try {
      freezer.freeze();
    } catch (const Error&) {
      report_current_error(*keeper_);
      return;
    }
    keeper_->send(Done{});
    keeper_->expect<Thaw>();
  }

  /// Returns whether any child is left.
  bool reap() {
    return children_.reap([&](pid_t pid, int status) { notice(pid, status); });
  }

  template <class Work>
  void fork_worker(Channel& channel, std::vector<int> keep, const WorkerLimits& limits,
                   const Work& work) {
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
      confine_worker(limits);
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
    tracees_.notice(pid, status);
    if (WIFSTOPPED(status)) {
      if (workers_.contains(pid)) ::kill(pid, SIGCONT);
    } else if (workers_.erase(pid) > 0 && status != 0) {
      has_strays_ = true;
    }
  }

  Channel* keeper_;
  Fd renames_;
  ChildEvents children_;
  Tracees tracees_;
  std::set<pid_t> workers_;
  bool has_strays_ = false;
  bool terminating_ = false;
};

}  // namespace

int run(int argc, char** argv) {
  Channel keeper{Fd(kKeeperFd)};
  try {
    shield_init();
    // If this fails, the files are still there under both names, and the sandbox must start.
    best_effort(undo_unfinished_rebuild);
    keeper.send(Done{});
    const bool assists = argc > 1 && argv[1] == kAssistRenames;
    Init(keeper, assists ? Fd(kRenamesFd) : Fd()).run();
    return EXIT_SUCCESS;
  } catch (...) {
    report_current_error(keeper);
    return EXIT_FAILURE;
  }
}

}  // namespace sandfork::init
