#include "agents/adapters/codex/codex_login.hpp"

#include <ctime>

#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// What `codex login` saved. Null if there is nothing.
Json saved_login() {
  constexpr std::size_t kLongest = std::size_t{1} << 20U;
  const std::string folder = environment_variable("CODEX_HOME").value_or("");
  const std::string path =
      (folder.empty() ? environment_variable("HOME").value_or("") + "/.codex" : folder) +
      "/auth.json";
  std::error_code unreadable;
  if (!std::filesystem::exists(path, unreadable)) return {};
  const Json login = Json::parse(read_all(open_regular(AT_FDCWD, path).get(), kLongest, path));
  if (!login.is_object())
    fail(ErrorCode::invalid_input, quote(path) + " is not a JSON object; run `codex login` again");
  return login;
}

/// The refresh token is never read. It works only once, so using it would sign the user's own codex
/// out.
std::string saved_access_token() {
  const Json login = saved_login();
  return login["auth_mode"] == "apikey" ? "" : login["tokens"]["access_token"].text();
}

Json claims_of(const std::string& token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return {};
  std::string payload = replace_all(replace_all(std::string(parts[1]), "-", "+"), "_", "/");
  payload.append((4 - (payload.size() % 4)) % 4, '=');
  return Json::parse(from_base64(payload).value_or(""));
}

Env chatgpt_variables(const std::string& token) {
  const Json claims = claims_of(token);
  const std::string account = claims["https://api.openai.com/auth"]["chatgpt_account_id"].text();
  if (account.empty())
    fail(ErrorCode::invalid_input, "codex's ChatGPT login names no account; run `codex login`");
  if (claims["exp"].is_number() &&
      claims["exp"].number() <= static_cast<double>(std::time(nullptr)))
    fail(ErrorCode::invalid_input,
         "codex's ChatGPT login has expired. sandfork does not renew it, since that would sign "
         "your own codex out; run `codex login`, or export CODEX_API_KEY");
  return {{kCodexKey, token},
          {std::string(kChatGptAccount) + ":" + kChatGptAccountHeader, account}};
}

Env key_variables(const std::string& key) { return {{kCodexKey, key}}; }

}  // namespace

std::vector<Login> codex_logins() {
  return {{kCodexKey, kCodexUrl, kOpenAiUrl},
          {"CODEX_CHATGPT_TOKEN", "CODEX_CHATGPT_BASE_URL", "https://chatgpt.com/backend-api/codex",
           saved_access_token, chatgpt_variables},
          {"CODEX_SAVED_API_KEY", "", kOpenAiUrl,
           [] { return saved_login()["OPENAI_API_KEY"].text(); }, key_variables},
          {"OPENAI_API_KEY", "OPENAI_BASE_URL", kOpenAiUrl, {}, key_variables}};
}

}  // namespace sandfork::agents
