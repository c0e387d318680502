#include "relay/workers.hpp"

#include <memory>
#include <system_error>
#include <thread>

#include "base/errors.hpp"
#include "base/socket.hpp"

namespace sandfork::relay {

bool Workers::start(std::function<void()> task) {
  ScopeGuard uncount([this] { --running_; });
  if (++running_ > most_) return false;
  try {
    std::thread([this, task = std::move(task)] {
      best_effort(task);
      --running_;
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  uncount.dismiss();
  return true;
}

bool Workers::serve(Fd connection, std::function<void(const Fd&)> task) {
  const auto shared = std::make_shared<Fd>(std::move(connection));
  const bool has_started = start([shared, task = std::move(task)] {
    ScopeGuard reset([&] { reset_connection(shared->get()); });
    task(*shared);
    reset.dismiss();
  });
  if (!has_started) reset_connection(shared->get());
  return has_started;
}

}  // namespace sandfork::relay
