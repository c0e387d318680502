// Runs a procedure on several providers, in rounds, until each has its successes or cannot get
// them.
#pragma once

#include <cstdint>

#include "apps/bench/result.hpp"

namespace sandfork::bench {

struct Plan {
  /// With the variants, trials and parallelism that are wanted.
  Procedure procedure{};
  std::vector<Provider> providers{};
  std::optional<std::string> image{};
  NetworkMode network = NetworkMode::deny_all;
  /// Decides in which order providers and variants take their turns.
  std::uint32_t shuffle = 0;
  std::stop_token stop{};
  OnProgress on_progress{};
};

/// Once stopped, it returns what it has.
std::vector<Result> run(const Plan& plan);

Json to_json(const Plan& plan, const std::vector<Result>& results);

}  // namespace sandfork::bench
