#include "local/relay/thread_pool.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <memory>
#include <system_error>
#include <thread>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/net/socket.hpp"

namespace sandfork::relay {

namespace {

/// Logs only the relay's own faults: a lack of memory or descriptors, and unexpected exceptions.
/// Any other `Error` comes from traffic, such as a refusal or a peer that hung up.
void run_logging_faults(const std::function<void()>& task) {
  best_effort([&] {
    try {
      task();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::exhausted) throw;
    }
  });
}

}  // namespace

std::size_t most_connections() {
  constexpr rlim_t kMost = 1024;
  constexpr rlim_t kSpare = 512;
  constexpr rlim_t kForEach = 12;  // One out, one in, and their share of flows and lookups.
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  return std::min(kMost, (std::max(limit.rlim_cur, 2 * kSpare) - kSpare) / kForEach);
}

bool ThreadPool::start(const std::function<void()>& task) {
  return start_here(task) || (overflow_ != nullptr && overflow_->start_here(task));
}

bool ThreadPool::start_here(const std::function<void()>& task) {
  ScopeGuard uncount([this] { --running_; });
  if (++running_ > most_) return false;
  try {
    std::thread([this, task] {
      run_logging_faults(task);
      --running_;
    }).detach();
  } catch (const std::system_error& error) {
    write_log(std::string("cannot start a thread: ") + error.what());
    return false;
  }
  uncount.dismiss();
  return true;
}

bool ThreadPool::serve(Fd connection, std::function<void(const Fd&)> task) {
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
