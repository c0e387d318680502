#include "evals/runner/job_pool.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/text/strings.hpp"

namespace sandfork::evals {

void JobPool::run(std::size_t count, const std::string& done,
                  const std::function<void(std::size_t, const std::stop_token&)>& job) {
  const std::stop_source stop;
  const std::stop_callback follow(options_->stop, [&] { stop.request_stop(); });
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> finished = 0;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (std::size_t mine = 0; !stop.stop_requested() && (mine = next++) < count; ++finished) {
        tell({.text = std::to_string(finished) + " of " + std::to_string(count) + " " + done,
              .is_count = true});
        job(mine, stop.get_token());
      }
    } catch (...) {
      if (stop.request_stop()) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads(
        std::clamp<std::size_t>(count, 1, std::max<std::size_t>(options_->parallel, 1)));
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  if (failure) std::rethrow_exception(failure);
}

TaskOptions JobPool::task_for(const std::string& eval, const std::stop_token& stop) {
  return {stop, [this, eval](const Progress& progress) {
            tell({progress.kind, printable(eval) + ": " + progress.text});
          }};
}

void JobPool::tell(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (options_->on_progress) options_->on_progress(progress);
}

void JobPool::report(const Attempt& attempt) {
  const std::scoped_lock lock(mutex_);
  if (options_->on_attempt) options_->on_attempt(attempt);
}

}  // namespace sandfork::evals
