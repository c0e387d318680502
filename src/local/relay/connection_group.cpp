#include "local/relay/connection_group.hpp"

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::relay {

void ConnectionGroup::serve(const Fd& connection, const std::function<void()>& task) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_ended_) fail(ErrorCode::cancelled, "the port has been closed");
    open_.insert(connection.get());
  }
  const ScopeGuard forget([&] {
    const std::scoped_lock lock(mutex_);
    open_.erase(connection.get());
  });
  task();
}

void ConnectionGroup::end() {
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  for (const int connection : open_) reset_connection(connection);
}

}  // namespace sandfork::relay
