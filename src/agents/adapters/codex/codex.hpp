// Declares the parts of the codex adapter: reading its items, and running a turn.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "agents/core/definition.hpp"
#include "agents/core/events.hpp"

namespace sandfork::agents {

inline constexpr const char* kCodexKey = "CODEX_API_KEY";
inline constexpr const char* kCodexUrl = "CODEX_BASE_URL";
/// The variable that holds the account's id. It is set only with a ChatGPT login.
inline constexpr const char* kChatGptAccount = "CODEX_CHATGPT_ACCOUNT_ID";
inline constexpr const char* kChatGptAccountHeader = "ChatGPT-Account-ID";

/// Turns codex's items into events. Its app server spells them in camelCase, and `codex exec` and
/// the Codex SDK in snake_case.
class CodexItems {
 public:
  void start(const Json& item, const Emit& emit);
  void complete(const Json& item, const Emit& emit);

 private:
  std::set<std::string> started_;
};

/// Classifies the error of a failed turn. The Codex SDK provides only the error's message.
Ending ending_of_codex_error(const Json& error);

/// Converts codex's usage, whose input tokens include the cached ones.
TokenUsage codex_usage(const Json& usage);

struct CodexLaunch {
  std::string program{};
  /// The values of the user's own config.toml, which override our defaults.
  Json config{};
  std::vector<McpServer> mcp_servers{};
  std::string version{};
  std::chrono::milliseconds background_grace{};
};

/// Runs a turn. Each prompt gets a new `codex app-server`, which unlike `codex exec` can ask
/// questions and reports the MCP servers and skills that failed to load.
TurnStatus send_to_codex(const CodexLaunch& launch, TurnContext& context,
                         const std::vector<std::string>& skills);

}  // namespace sandfork::agents
