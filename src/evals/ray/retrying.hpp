// Riding out a short outage of the registry.
#pragma once

#include <chrono>

#include <sandfork/error.hpp>
#include <sandfork/storage.hpp>

#include "base/backoff.hpp"

namespace sandfork::ray {

/// Its pauses add up to about half a minute.
inline Backoff backoff_for_registry() {
  return {4, std::chrono::seconds(2), std::chrono::seconds(16)};
}

template <class Action>
auto retrying(Backoff& backoff, const TaskOptions& options, const Action& action) {
  for (;;) {
    try {
      return action();
    } catch (const Error& error) {
      if (!error.retryable() || !backoff.pause({.stop = options.stop})) throw;
    }
  }
}

}  // namespace sandfork::ray
