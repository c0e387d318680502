#include "exec/workers/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "exec/workers/child_events.hpp"
#include "exec/workers/descendants.hpp"
#include "exec/workers/launch_command.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::exec {
namespace {

using namespace std::chrono_literals;

class Supervisor {
 public:
  Supervisor(Channel& keeper, const Execute& request)
      : keeper_(&keeper), command_(launch_command(request, keeper)) {}

  void run() {
    for (;;) {
      obey_keeper();
      if (killing_) signal_descendants(SIGKILL);
      std::array fds{pollfd{children_.fd(), POLLIN, 0},
                     pollfd{killing_ ? -1 : keeper_->fd(), POLLIN, 0}};
      wait_for(fds, {.deadline = killing_ ? deadline_after(5ms) : std::nullopt});
      if (fds[1].revents != 0 && !keeper_->fill()) killing_ = true;

      const bool any_left = children_.reap([&](pid_t pid, int status) {
        if (pid == command_ && !WIFSTOPPED(status)) status_ = status;
      });
      // After a kill, the exit is announced only when it is true of them all.
      if (status_ && !(killing_ && any_left)) {
        keeper_->queue(Exited{*status_, any_left});
        keeper_->flush();
        status_.reset();
        command_ = 0;
      }
      if (!any_left) return;
    }
  }

 private:
  void obey_keeper() {
    while (const auto frame = keeper_->take()) {
      if (frame->is<KillAll>()) {
        killing_ = true;
      } else if (const auto request = frame->as<SignalGroup>(); command_ != 0) {
        ::kill(-command_, request.number);
      }
    }
  }

  Channel* keeper_;
  ChildEvents children_;
  pid_t command_;
  std::optional<int> status_;
  bool killing_ = false;
};

}  // namespace

void supervise(Channel& keeper) {
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  Supervisor(keeper, keeper.expect<Execute>()).run();
}

}  // namespace sandfork::exec
