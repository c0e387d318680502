// Accepts the connections of a listening socket, and serves each on a thread of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <stop_token>

#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork::http {

/// An accepted connection, as the thread that serves it sees it.
class AcceptedConnection {
 public:
  explicit AcceptedConnection(Fd socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }
  /// Returns a token that is triggered when the client hangs up, or when the server stops.
  std::stop_token stop() const { return stop_.get_token(); }
  /// Between requests, a connection may be closed to make room for another.
  void set_busy(bool is_busy) { idle_since_ = is_busy ? kBusy : Clock::now(); }

 private:
  friend class ConnectionSet;
  static constexpr Clock::time_point kBusy = Clock::time_point::max();

  Fd socket_;
  std::stop_source stop_;
  std::atomic<Clock::time_point> idle_since_ = Clock::now();
};

struct ConnectionLimits {
  std::size_t most = 0;
  /// Answers a connection that arrives while `most` others are busy. It must not wait.
  std::function<void(int socket)> refuse{};
  /// How long busy connections may go on after the stop.
  std::chrono::milliseconds grace{};
};

/// Serves until the stop, and waits for every `serve`. One that throws only ends its connection.
void accept_until(const std::stop_token& stop, const Fd& listener, const ConnectionLimits& limits,
                  const std::function<void(AcceptedConnection&)>& serve);

}  // namespace sandfork::http
