#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <initializer_list>
#include <stop_token>
#include <thread>

#include "base/sys/fd.hpp"

namespace sandfork::cli {

/// While it lives, these signals go to `handler`, on a thread of its own. It must be made before
/// any other thread.
class SignalWatcher {
 public:
  SignalWatcher(std::initializer_list<int> numbers, std::function<void(int)> handler);
  SignalWatcher(const SignalWatcher&) = delete;
  SignalWatcher& operator=(const SignalWatcher&) = delete;
  ~SignalWatcher();

 private:
  sigset_t mask_before_{};
  Fd signals_;
  std::jthread thread_;
};

/// Turns Ctrl-C into a stop request, for work that has something to clean up. A second one ends the
/// program at once.
class Interruption {
 public:
  std::stop_token token() const { return source_.get_token(); }

 private:
  void handle(int number);

  std::stop_source source_;
  std::chrono::steady_clock::time_point first_;
  SignalWatcher watcher_{{SIGINT, SIGTERM, SIGHUP}, [this](int number) { handle(number); }};
};

}  // namespace sandfork::cli
