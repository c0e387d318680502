#pragma once

#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

struct BubLaunch {
  /// The command that runs bub_reporter.py.
  std::vector<std::string> reporter{};
  std::chrono::milliseconds background_grace{};
};

TurnStatus send_to_bub(TurnContext& context, const BubLaunch& launch,
                       const std::vector<std::string>& skills);

}  // namespace sandfork::agents
