// How long each step of setting up a sandbox took. The benchmark shows it.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::isolation {

/// Of one process. All of them read the same clock.
struct Timeline {
  /// Each step, and when it ended.
  std::vector<std::pair<std::string, std::int64_t>> steps{};
  static auto fields(auto& m) { return std::tie(m.steps); }

  void finished(const char* step) {
    steps.emplace_back(step, Clock::now().time_since_epoch() / std::chrono::nanoseconds(1));
  }
};

/// The two work at the same time.
struct Timelines {
  static constexpr std::uint32_t kType = 152;
  Timeline keeper{};
  Timeline init{};
  static auto fields(auto& m) { return std::tie(m.keeper, m.init); }
};

}  // namespace sandfork::isolation
