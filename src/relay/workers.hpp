#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "base/fd.hpp"

namespace sandfork::relay {

/// In each direction. Our other limits follow from it, so that we never run out of descriptors.
std::size_t most_connections();

/// A thread for each task, so that lookups and libcurl may block. Nobody joins them: they end with
/// the process. A task that fails ends quietly.
class Workers {
 public:
  explicit Workers(std::size_t most) : most_(most) {}

  /// Returns false if there are too many.
  bool start(std::function<void()> task);
  /// Resets the connection if the task fails, or cannot start.
  bool serve(Fd connection, std::function<void(const Fd&)> task);

 private:
  std::size_t most_;
  std::atomic<std::size_t> running_ = 0;
};

}  // namespace sandfork::relay
