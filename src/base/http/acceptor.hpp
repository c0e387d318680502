// A thread for each connection to a listening socket.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <stop_token>

#include "base/sys/fd.hpp"
#include "base/wait.hpp"

namespace sandfork::http {

/// A connection, as its thread sees it.
class Visit {
 public:
  explicit Visit(Fd socket) : socket_(std::move(socket)) {}

  int socket() const { return socket_.get(); }
  /// Is triggered when the client hangs up, or the server stops.
  std::stop_token stop() const { return stop_.get_token(); }
  /// Between requests, a connection may be closed to make room for another.
  void set_busy(bool is_busy) { idle_since_ = is_busy ? kBusy : Clock::now(); }

 private:
  friend class Visits;
  static constexpr Clock::time_point kBusy = Clock::time_point::max();

  Fd socket_;
  std::stop_source stop_;
  std::atomic<Clock::time_point> idle_since_ = Clock::now();
};

struct Admission {
  std::size_t most = 0;
  /// For a connection that comes while that many are busy. It must not wait.
  std::function<void(int socket)> refuse{};
  /// How long busy connections may go on after the stop.
  std::chrono::milliseconds grace{};
};

/// Returns after the stop, once every `serve` has. What that throws only ends its connection.
void accept_until(const std::stop_token& stop, const Fd& listener, const Admission& admission,
                  const std::function<void(Visit&)>& serve);

}  // namespace sandfork::http
