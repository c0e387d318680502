#include "exec/processes/poll_set.hpp"

#include <utility>

namespace sandfork::exec {

void PollSet::watch(int fd, short events, std::function<void()> handler) {
  if (fd < 0) return;
  fds_.push_back({fd, events, 0});
  handlers_.push_back(std::move(handler));
}

void PollSet::wake_at(Deadline deadline) {
  if (deadline && (!deadline_ || *deadline < *deadline_)) deadline_ = deadline;
}

void PollSet::dispatch() {
  wait_for(fds_, {.deadline = deadline_});
  for (std::size_t i = 0; i < fds_.size(); ++i) {
    if (fds_[i].revents != 0) handlers_[i]();
  }
}

}  // namespace sandfork::exec
