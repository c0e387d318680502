#include "api/state.hpp"

namespace sandfork {

void SharedCall::run(const std::function<void()>& action) {
  std::unique_lock lock(mutex_);
  const bool is_first = !running_.valid();
  std::packaged_task<void()> task(action);
  if (is_first) running_ = task.get_future().share();
  const std::shared_future<void> outcome = running_;
  lock.unlock();

  if (is_first) {
    task();
    lock.lock();
    running_ = {};
    lock.unlock();
  }
  outcome.get();
}

}  // namespace sandfork
