#include "local/init/init.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "exec/workers/children.hpp"
#include "exec/workers/file_worker.hpp"
#include "exec/workers/initial_files.hpp"
#include "exec/workers/protocol.hpp"
#include "exec/workers/supervisor.hpp"
#include "local/init/freezer.hpp"
#include "local/init/rebuild_directory.hpp"
#include "local/init/rename_assist.hpp"

namespace sandfork::init {
namespace {

void give_up_tracing() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  check(::syscall(SYS_capget, &header, sets.data()), "read the capabilities");
  sets[0].effective = sets[0].permitted &= ~(1U << CAP_SYS_PTRACE);
  check(::syscall(SYS_capset, &header, sets.data()), "drop a capability");
}

/// Puts init out of reach of the sandbox's processes. It has one capability more than their root:
/// CAP_SYS_PTRACE, with which it freezes processes and reads the paths that they rename.
void protect_init() {
  // With init not dumpable, nothing inside can trace it or its workers, or open their descriptors.
  check(::prctl(PR_SET_DUMPABLE, 0), "protect init");
  check(::prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE), "drop a capability");
  check(::prctl(PR_SET_NAME, exec::kProgramName), "name init");
  sigset_t all;
  ::sigfillset(&all);
  check(::sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
}

/// Drops a child of init to the privileges and limits of a command, before it serves any request.
void confine_worker(const exec::WorkerLimits& limits) {
  give_up_tracing();
  if (limits.expendable) write_setting("/proc/self/oom_score_adj", "1000");
  if (limits.file_size) {
    const rlimit size{*limits.file_size, *limits.file_size};
    // EPERM means that the inherited limit is lower still.
    check_unless(EPERM, ::setrlimit(RLIMIT_FSIZE, &size), "limit the size of files");
  }
}

void change_root(const Fd& dir) {
  check(::fchdir(dir.get()), "change the root");
  check(::chroot(".") < 0 ? -1 : ::chdir("/"), "change the root");
}

class Init {
 public:
  Init(Channel& keeper, Fd renames) : keeper_(&keeper), renames_(std::move(renames)) {
    if (renames_) tune_rename_listener(renames_);
  }

  void run() {
    for (;;) {
      std::array fds{pollfd{keeper_->fd(), POLLIN, 0}, pollfd{workers_.fd(), POLLIN, 0},
                     pollfd{renames_.get(), POLLIN, 0}};
      wait_for(fds, {.deadline = workers_.next_check()});
      if (fds[2].revents != 0)
        assist_rename(renames_, reserved_names_, {keeper_, &workers_, &tracees_});
      if (fds[0].revents != 0 && !keeper_->fill()) return;
      while (const auto frame = keeper_->take()) handle(*frame);

      if ((fds[1].revents != 0 || terminating_) && !reap() && terminating_) return;
      workers_.kill_orphans();
    }
  }

 private:
  void handle(const Frame& frame) {
    if (frame.is<exec::EnterRoot>()) {
      change_root(keeper_->take_fd());
      reserved_names_ = exec::ReservedNames(frame.as<exec::EnterRoot>().token);
      // Start even if an undo fails, since every file is still in one of two directories.
      best_effort([&] { undo_unfinished_rebuild(reserved_names_); });
      best_effort(undo_rebuild_of_old_version);
    } else if (frame.is<exec::LeaveRoot>()) {
      change_root(staging_area_);
    } else if (frame.is<exec::EndProcesses>()) {
      end_processes();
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
          // Tell the keeper before the client, so that a snapshot after the call finds no transfer.
          const ScopeGuard idle([&] { busy.send(Done{}); });
          exec::serve_file_request(client, request.user, reserved_names_, request.temporary);
        }
        client.send(Done{});
      });
    } else if (frame.is<exec::Terminate>()) {
      terminating_ = true;
      ::kill(-1, SIGTERM);
    } else {
      const auto request = frame.as<exec::Prepare>();
      exec::prepare(request, request.certificate_hashes.empty() ? Fd() : keeper_->take_fd());
      keeper_->send(Done{});
    }
  }

  void end_processes() {
    for (::kill(-1, SIGKILL); reap(); ::kill(-1, SIGKILL)) wait_for(workers_.fd(), POLLIN);
    // An earlier undo may have failed on a full disk. The keeper checks the outcome.
    best_effort([&] { undo_unfinished_rebuild(reserved_names_); });
    workers_.kill_orphans();  // This notes that there are none, while init still has a /proc.
    keeper_->send(Done{});
  }

  void stay_frozen() {
    Freezer freezer;
    try {
      freezer.freeze();
    } catch (const Error&) {
      report_current_error(*keeper_);
      return;
    }
    // An earlier undo may have failed on a full disk. The keeper checks the outcome.
    best_effort([&] { undo_unfinished_rebuild(reserved_names_); });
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
  /// The root with which init starts. It holds nothing but /dev, /proc and /sys.
  Fd staging_area_ = open_at(AT_FDCWD, "/", {.flags = O_PATH});
  exec::ReservedNames reserved_names_;
  exec::WorkerProcesses workers_;
  Tracees tracees_;
  bool terminating_ = false;
};

}  // namespace

int run(int argc, char** argv) {
  Channel keeper{Fd(exec::kKeeperFd)};
  try {
    protect_init();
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
