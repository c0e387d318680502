#pragma once

#include <vector>

#include "agents/core/login.hpp"

namespace sandfork::agents {

inline constexpr const char* kCodexKey = "CODEX_API_KEY";
inline constexpr const char* kCodexUrl = "CODEX_BASE_URL";
inline constexpr const char* kOpenAiUrl = "https://api.openai.com/v1";
/// The agent gets this variable only with a ChatGPT login.
inline constexpr const char* kChatGptAccount = "CODEX_CHATGPT_ACCOUNT_ID";
inline constexpr const char* kChatGptAccountHeader = "ChatGPT-Account-ID";

/// In codex's own order, and then `OPENAI_API_KEY`. Each reaches the agent as `kCodexKey`.
std::vector<Login> codex_logins();

}  // namespace sandfork::agents
