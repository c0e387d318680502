#include "local/client/unshared_fd.hpp"

#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>

namespace sandfork::local_provider {
namespace {

struct Registry {
  std::shared_mutex no_fork;
  std::mutex mutex;
  std::set<int> fds;
};

/// Never destroyed, since other threads may be in a call at the exit.
Registry& registry() {
  static Registry* const all = [] {
    ::pthread_atfork([] { registry().no_fork.lock(); }, [] { registry().no_fork.unlock(); },
                     [] {
                       for (const int fd : registry().fds) ::close(fd);
                       std::construct_at(&registry());  // The lock is the parent's thread's.
                     });
    return new Registry;
  }();
  return *all;
}

}  // namespace

UnsharedFd::UnsharedFd(const std::function<Fd()>& obtain) {
  const std::shared_lock no_fork(registry().no_fork);
  fd_ = obtain();
  const std::scoped_lock lock(registry().mutex);
  registry().fds.insert(fd_.get());
}

UnsharedFd::~UnsharedFd() {
  const std::shared_lock no_fork(registry().no_fork);
  const std::scoped_lock lock(registry().mutex);
  registry().fds.erase(fd_.get());
  fd_.reset();
}

}  // namespace sandfork::local_provider
