// Times an action in milliseconds.
#pragma once

#include <chrono>

namespace sandfork::bench {

inline double milliseconds_in(std::chrono::duration<double, std::milli> time) {
  return time.count();
}

template <class Action>
double milliseconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return milliseconds_in(std::chrono::steady_clock::now() - start);
}

}  // namespace sandfork::bench
