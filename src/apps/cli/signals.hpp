// Handles signals on a thread, and turns Ctrl-C into a stop request.
#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <initializer_list>
#include <stop_token>
#include <thread>

#include "base/sys/fd.hpp"

namespace sandfork::cli {

/// Sends the given signals to `handler`, on a thread of its own, until it is destroyed. It must be
/// created before any other thread.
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

/// Turns Ctrl-C into a stop request, for work that must clean up. A second Ctrl-C exits at once.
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
