#pragma once

#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

struct CodexLaunch {
  std::string program{};
  /// The values of the user's own file, which win over our defaults.
  Json config{};
  std::vector<McpServer> mcp_servers{};
  std::string version{};
  std::chrono::milliseconds background_grace{};
};

/// One app server for each prompt. Unlike `codex exec`, that can ask questions, and tells of MCP
/// servers and skills that failed.
TurnStatus send_to_codex(TurnContext& context, const CodexLaunch& launch,
                         const std::vector<std::string>& skills);

}  // namespace sandfork::agents
