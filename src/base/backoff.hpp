#pragma once

#include <chrono>
#include <cstddef>

#include "base/wait.hpp"

namespace sandfork {

/// The pauses between the tries of one action. Each is about twice as long as the one before.
class Backoff {
 public:
  /// For one request to a provider.
  Backoff() = default;
  Backoff(std::size_t retries, std::chrono::milliseconds first, std::chrono::seconds longest)
      : retries_left_(retries), next_(first), longest_(longest) {}

  /// Waits for the next try, and for at least as long as the server has `asked`. Returns false at
  /// once if there have been enough tries, or if that is longer than the longest pause.
  bool pause(const WaitContext& wait_context, Timeout asked = {});

 private:
  std::size_t retries_left_ = 4;
  std::chrono::milliseconds next_{50};
  std::chrono::milliseconds longest_ = std::chrono::minutes(1);
};

}  // namespace sandfork
