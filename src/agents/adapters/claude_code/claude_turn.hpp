#pragma once

#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

/// How claude-code is started, and what it must then have.
struct ClaudeLaunch {
  std::vector<std::string> argv{};
  Env env{};
  std::string permission_mode{};
  std::vector<std::string> mcp_servers{};
  std::vector<std::string> plugins{};
  /// Whether the user's settings say if WebFetch is to check domains with Anthropic.
  bool settles_domain_check = false;
  std::chrono::milliseconds background_grace{};
};

/// One process for each prompt. It stays while it waits for an answer.
TurnStatus send_to_claude(TurnContext& context, const ClaudeLaunch& launch,
                          const std::vector<std::string>& skills);

}  // namespace sandfork::agents
