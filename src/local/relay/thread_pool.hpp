// The relay's threads, the limit on its connections, and groups of connections that end together.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <set>

#include "base/sys/fd.hpp"

namespace sandfork::relay {

/// Returns the limit on connections in each direction. The relay's other limits follow from it, so
/// that it never runs out of descriptors.
std::size_t most_connections();

/// Runs each task on a detached thread of its own, so that lookups and libcurl may block. A task's
/// failure is logged only if it is a fault of the relay, and not an ordinary error of traffic.
class ThreadPool {
 public:
  /// `overflow` takes the tasks for which this pool has no room.
  explicit ThreadPool(std::size_t most, ThreadPool* overflow = nullptr)
      : most_(most), overflow_(overflow) {}

  /// Returns false if there is no room for the task.
  bool start(const std::function<void()>& task);
  /// Resets the connection if the task fails or cannot start, and otherwise closes it in order.
  bool serve(Fd connection, std::function<void(const Fd&)> task);
  /// Whether more than half of the pool is in use.
  bool is_crowded() const { return running_ > most_ / 2; }

 private:
  bool start_here(const std::function<void()>& task);

  std::size_t most_;
  ThreadPool* overflow_;
  std::atomic<std::size_t> running_ = 0;
};

/// The connections of one port or set of temporary routes, which must end when that is closed.
/// Their threads may run for longer, so they share ownership of the group. It is thread-safe.
class ConnectionGroup {
 public:
  /// Calls `task`, or fails if the group has ended.
  void serve(const Fd& connection, const std::function<void()>& task);
  /// Resets the connections that are being served.
  void end();

 private:
  std::mutex mutex_;
  std::set<int> open_;
  bool has_ended_ = false;
};

}  // namespace sandfork::relay
