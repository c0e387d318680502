#include "local/init/init.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "exec/workers/file_worker.hpp"
#include "exec/workers/prepare.hpp"
#include "exec/workers/protocol.hpp"
#include "exec/workers/supervisor.hpp"
#include "exec/workers/workers.hpp"
#include "local/init/freezer.hpp"
#include "local/init/privileges.hpp"
#include "local/init/rebuild.hpp"
#include "local/init/rename_assist.hpp"
#include "local/init/tracees.hpp"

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
    if (frame.is<exec::Begin>()) {
      own_names_ = exec::OwnNames(frame.as<exec::Begin>().token);
      // If these fail, every file is still in one of two directories, and the sandbox must start.
      best_effort([&] { undo_unfinished_rebuild(own_names_); });
      best_effort(undo_rebuild_of_old_version);
    } else if (frame.is<exec::Freeze>()) {
      stay_frozen();  // Each thread that it stopped has sent a SIGCHLD, so `reap` is next.
    } else if (frame.is<exec::ForkSupervisor>()) {
      Channel channel(keeper_->take_fd());
      fork_worker(channel, {}, frame.as<exec::ForkSupervisor>().limits,
                  [&] { exec::supervise(channel); });
    } else if (frame.is<exec::ForkFileWorker>()) {
      const auto request = frame.as<exec::ForkFileWorker>();
      Channel client(keeper_->take_fd());
      Channel busy(keeper_->take_fd());
      fork_worker(client, {busy.fd()}, request.limits, [&] {
        {
          // Before the answer, so that a snapshot which follows it finds no transfer.
          const ScopeGuard idle([&] { busy.send(Done{}); });
          exec::serve_file_request(client, request.user, own_names_, request.temporary);
        }
        client.send(Done{});
      });
    } else if (frame.is<exec::Terminate>()) {
      terminating_ = true;
      ::kill(-1, SIGTERM);
    } else {
      exec::prepare(frame.as<exec::Prepare>());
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
    keeper_->expect<exec::Thaw>();
  }

  /// Returns whether any child is left.
  bool reap() {
    return workers_.reap([&](pid_t pid, int status) { tracees_.notice(pid, status); });
  }

  void fork_worker(Channel& channel, const std::vector<int>& keep, const exec::WorkerLimits& limits,
                   const std::function<void()>& work) {
    workers_.fork(channel, keep, [&] {
      confine_worker(limits);
      work();
    });
  }

  Channel* keeper_;
  Fd renames_;
  exec::OwnNames own_names_;
  exec::Workers workers_;
  Tracees tracees_;
  bool terminating_ = false;
};

}  // namespace

int run(int argc, char** argv) {
  Channel keeper{Fd(exec::kKeeperFd)};
  try {
    shield_init();
    keeper.send(Done{});
    const bool assists = argc > 1 && argv[1] == exec::kAssistRenames;
    Init(keeper, assists ? Fd(exec::kRenamesFd) : Fd()).run();
    return EXIT_SUCCESS;
  } catch (...) {
    report_current_error(keeper);
    return EXIT_FAILURE;
  }
}

}  // namespace sandfork::init
