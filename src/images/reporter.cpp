#include "images/reporter.hpp"

#include <array>

#include "base/errors.hpp"

namespace sandfork::images {

bool Reporter::wait(int fd, Deadline deadline) const {
  std::array fds{pollfd{client_->fd(), POLLIN, 0}, pollfd{fd, POLLIN, 0}};
  const bool ready = wait_for(fds, {.deadline = deadline});
  if (fds[0].revents != 0) fail(ErrorCode::cancelled, "cancelled");
  return ready;
}

}  // namespace sandfork::images
