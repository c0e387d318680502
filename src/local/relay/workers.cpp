#include "local/relay/workers.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <memory>
#include <system_error>
#include <thread>

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::relay {

std::size_t most_connections() {
  constexpr rlim_t kMost = 1024;
  constexpr rlim_t kSpare = 512;
  constexpr rlim_t kForEach = 12;  // One out, one in, and their share of flows and lookups.
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  return std::min(kMost, (std::max(limit.rlim_cur, 2 * kSpare) - kSpare) / kForEach);
}

bool Workers::start(const std::function<void()>& task) {
  return start_here(task) || (overflow_ != nullptr && overflow_->start_here(task));
}

bool Workers::start_here(const std::function<void()>& task) {
  ScopeGuard uncount([this] { --running_; });
  if (++running_ > most_) return false;
  try {
    std::thread([this, task] {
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
    reset_on_close(shared->get(), false);
    reset.dismiss();
  });
  if (!has_started) reset_connection(shared->get());
  return has_started;
}

}  // namespace sandfork::relay
