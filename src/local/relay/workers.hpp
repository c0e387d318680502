#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "base/sys/fd.hpp"

namespace sandfork::relay {

/// In each direction. Our other limits follow from it, so that we never run out of descriptors.
std::size_t most_connections();

/// A thread for each task, so that lookups and libcurl may block. Nobody joins them: they end with
/// the process. A task that fails ends quietly.
class Workers {
 public:
  /// `overflow` takes the tasks for which this has no room.
  explicit Workers(std::size_t most, Workers* overflow = nullptr)
      : most_(most), overflow_(overflow) {}

  /// Returns false if there are too many.
  bool start(const std::function<void()>& task);
  /// Resets the connection if the task fails or cannot start, and otherwise closes it in order.
  bool serve(Fd connection, std::function<void(const Fd&)> task);
  /// Whether more than half of its room is in use.
  bool is_crowded() const { return running_ > most_ / 2; }

 private:
  bool start_here(const std::function<void()>& task);

  std::size_t most_;
  Workers* overflow_;
  std::atomic<std::size_t> running_ = 0;
};

}  // namespace sandfork::relay
