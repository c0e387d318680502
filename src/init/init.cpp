#include "init/init.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "init/file_worker.hpp"
#include "init/freezer.hpp"
#include "init/prepare.hpp"
#include "init/privileges.hpp"
#include "init/protocol.hpp"
#include "init/rebuild.hpp"
#include "init/rename_assist.hpp"
#include "init/supervisor.hpp"
#include "init/tracees.hpp"
#include "init/workers.hpp"

namespace sandfork::init {
namespace {

class Init {
 public:
  Init(Channel& keeper, Fd renames) : keeper_(&keeper), renames_(std::move(renames)) {
    if (renames_) tune_rename_listener(renames_);
  }

  void run() {
    for (;;) {
      std::array fds{pollfd{keeper_->fd(), POLLIN, 0}, pollfd{workers_.fd(), POLLIN, 0},
                     pollfd{renames_.get(), POLLIN, 0}};
      wait_for(fds, {.deadline = workers_.next_look()});
      if (fds[2].revents != 0) assist_rename(renames_, own_names_, {keeper_, &workers_, &tracees_});
      if (fds[0].revents != 0 && !keeper_->fill()) return;
      while (const auto frame = keeper_->take()) obey(*frame);

      if ((fds[1].revents != 0 || terminating_) && !reap() && terminating_) return;
      workers_.kill_strays();
    }
  }

 private:
  void obey(const Frame& frame) {
    if (frame.is<Begin>()) {
      own_names_ = OwnNames(frame.as<Begin>().token);
      // If these fail, every file is still in one of two directories, and the sandbox must start.
      best_effort([&] { undo_unfinished_rebuild(own_names_); });
      best_effort(undo_rebuild_of_old_version);
    } else if (frame.is<Freeze>()) {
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
          const ScopeGuard idle([&] { busy.send(Done{}); });
          serve_file_request(client, request.user, own_names_, request.temporary);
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
    // An earlier attempt may have failed on a full disk. The keeper checks the outcome.
    best_effort([&] { undo_unfinished_rebuild(own_names_); });
    keeper_->send(Done{});
    keeper_->expect<Thaw>();
  }

  /// Returns whether any child is left.
  bool reap() {
    return workers_.reap([&](pid_t pid, int status) { tracees_.notice(pid, status); });
  }

  void fork_worker(Channel& channel, const std::vector<int>& keep, const WorkerLimits& limits,
                   const std::function<void()>& work) {
    workers_.fork(channel, keep, [&] {
      confine_worker(limits);
      work();
    });
  }

  Channel* keeper_;
  Fd renames_;
  OwnNames own_names_;
  Workers workers_;
  Tracees tracees_;
  bool terminating_ = false;
};

}  // namespace

int run(int argc, char** argv) {
  Channel keeper{Fd(kKeeperFd)};
  try {
    shield_init();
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
