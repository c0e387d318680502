// Provides a stop token that is triggered by the caller's token or by a timeout.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

#include <sandfork/types.hpp>

namespace sandfork::agents {

class StopTimer {
 public:
  StopTimer(const std::stop_token& stop, Timeout limit)
      : follow_(stop, [this] { source_.request_stop(); }) {
    if (!limit) return;
    timer_ = std::jthread([this, timeout = *limit](const std::stop_token& over) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, over, timeout, [] { return false; });
      if (!over.stop_requested()) source_.request_stop();
    });
  }

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::stop_callback<std::function<void()>> follow_;
  std::jthread timer_;
};

}  // namespace sandfork::agents
