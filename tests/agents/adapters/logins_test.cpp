// Tests which key goes to which URL. Every key is made up, and every request goes to loopback.
#include "agents/conversation/turn_access.hpp"
#include "agents/real_program.hpp"
#include "api/values/destination.hpp"
#include "base/hash/base64.hpp"
#include "base/http/headers.hpp"
#include "base/sys/process.hpp"

namespace sandfork::test {
namespace {

/// This fixture hides the logins of whoever runs the tests.
class Logins : public AgentProject {
 protected:
  void SetUp() override {
    for (const char* name :
         {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
          "ANTHROPIC_BASE_URL", "CODEX_API_KEY", "CODEX_BASE_URL", "CODEX_CHATGPT_TOKEN",
          "CODEX_CHATGPT_BASE_URL", "CODEX_SAVED_API_KEY", "CODEX_HOME", "OPENAI_API_KEY",
          "OPENAI_BASE_URL", "BUB_API_KEY", "BUB_API_BASE"})
      before_[name] = environment_variable(name);
    use({});
  }

  void TearDown() override {
    for (const auto& [name, value] : before_)
      value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
    AgentProject::TearDown();
  }

  void use(Env variables) const {
    variables["CODEX_HOME"] = project() / "codex";
    for (const auto& [name, value] : before_) ::unsetenv(name.c_str());
    for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  }

  /// Returns the URL and the keys, or the reason why there are none. It sends nothing.
  std::string route(const Agent& agent, const Env& variables) const {
    use(variables);
    try {
      const Route real =
          agents::ModelSource::read(agents::Definition::of(agent), {}).real.value_or(Route());
      std::string text = real.url;
      for (const auto& [name, key] : real.keys)
        text.append(" ").append(name).append("=").append(key);
      return text;
    } catch (const Error& error) {
      return error.what();
    }
  }

  /// Saves a ChatGPT login, and returns its access token.
  std::string save_chatgpt_login(std::int64_t expiry) const {
    const Json claims = Json::object(
        {{"exp", expiry},
         {"https://api.openai.com/auth", Json::object({{"chatgpt_account_id", "account-42"}})}});
    const std::string token =
        "e30." + replace_all(to_base64(claims.dump()), "=", "") + ".made-up-signature";
    write("codex/auth.json", Json::object({{"tokens", Env{{"access_token", token},
                                                          {"refresh_token", "made-up-refresh"}}}})
                                 .dump());
    return token;
  }

  /// The headers of the agent's request to a model on loopback, which `url_variable` names.
  Headers headers_sent(const Agent& agent, Env variables, const std::string& url_variable) {
    write("upstream.toml", "[[reply]]\nrun = 'env > seen'\n[[reply]]\nsay = 'Signed in.'");
    const auto script = agents::Script::read(project() / "upstream.toml");
    Headers headers;
    const http::LoopbackServer upstream(
        [&, answer = script.answerer("")](const http::RequestHead& head, const std::string& body) {
          if (head.method != "POST") return agents::DelayedResponse({.status = 404});
          headers = head.headers;
          return answer(without_query(head.target), Json::parse(body));
        });
    variables[url_variable] = upstream.url();
    use(variables);
    const Sandbox& sandbox = install(agent);
    const Turn turn = agent.start(sandbox).send("Go");
    EXPECT_EQ(turn.reply(), "Signed in.") << turn.error();
    EXPECT_THAT(output_of(sandbox, "cat seen; grep -rls made-up ~ /tmp; :") + join(turn.frames, ""),
                AllOf(HasSubstr("PATH="), Not(HasSubstr("made-up")), Not(HasSubstr("\n/"))));
    return headers;
  }

 private:
  std::map<std::string, std::optional<std::string>> before_;
};

TEST_F(Logins, AVendorsKeyGoesOnlyToItsVendorOrToTheUrlThatItIsPairedWith) {
  const std::string other = "https://gateway.invalid/a";
  const Agent claude = claude_code_agent();
  EXPECT_EQ(route(claude, {{"CLAUDE_CODE_OAUTH_TOKEN", "o"}}),
            "https://api.anthropic.com CLAUDE_CODE_OAUTH_TOKEN=o");
  EXPECT_EQ(route(claude, {{"ANTHROPIC_AUTH_TOKEN", "t"},
                           {"ANTHROPIC_API_KEY", "k"},
                           {"ANTHROPIC_BASE_URL", other}}),
            other + " ANTHROPIC_AUTH_TOKEN=t");
  const Agent elsewhere = claude_code_agent({.base_url = other});
  for (const std::string paired : {"", "https://gateway.invalid/ab", "http://gateway.invalid/a"})
    EXPECT_THAT(route(elsewhere, {{"ANTHROPIC_API_KEY", "k"}, {"ANTHROPIC_BASE_URL", paired}}),
                HasSubstr("since ANTHROPIC_API_KEY belongs to another URL: set `api_key`"));
  EXPECT_EQ(route(elsewhere, {{"ANTHROPIC_API_KEY", "k"}, {"ANTHROPIC_BASE_URL", other + "/"}}),
            other + " ANTHROPIC_API_KEY=k");
  EXPECT_EQ(route(claude_code_agent({.api_key = "own", .base_url = other}),
                  {{"ANTHROPIC_AUTH_TOKEN", "t"}}),
            other + " ANTHROPIC_API_KEY=own");
  EXPECT_EQ(route(bub_agent({.api_base = other}), {{"BUB_API_KEY", "b"}}),
            other + " BUB_API_KEY=b");

  const Agent codex = codex_agent();
  EXPECT_EQ(route(codex, {{"OPENAI_API_KEY", "k"}}), "https://api.openai.com/v1 CODEX_API_KEY=k");
  EXPECT_EQ(route(codex, {{"OPENAI_API_KEY", "k"}, {"OPENAI_BASE_URL", other}}),
            other + " CODEX_API_KEY=k");
  EXPECT_THAT(route(codex, {{"OPENAI_API_KEY", "k"}, {"CODEX_BASE_URL", other}}),
              HasSubstr("since OPENAI_API_KEY belongs to another URL: export CODEX_API_KEY"));
  EXPECT_EQ(
      route(codex, {{"OPENAI_API_KEY", "k"}, {"CODEX_API_KEY", "c"}, {"CODEX_BASE_URL", other}}),
      other + " CODEX_API_KEY=c");
}

TEST_F(Logins, WhatCodexHasSavedIsReadAndNeverRenewed) {
  const Agent codex = codex_agent();
  const std::string token = save_chatgpt_login(4'000'000'000);
  EXPECT_EQ(route(codex, {{"OPENAI_API_KEY", "k"}}),
            "https://chatgpt.com/backend-api/codex CODEX_API_KEY=" + token +
                " CODEX_CHATGPT_ACCOUNT_ID:ChatGPT-Account-ID=account-42");
  EXPECT_THAT(route(codex, {{"CODEX_BASE_URL", "https://gateway.invalid"}}),
              HasSubstr("belongs to another URL"));
  EXPECT_THAT(route(codex, {{"CODEX_CHATGPT_TOKEN", ""}}), HasSubstr("needs a key: export"));
  save_chatgpt_login(1);
  EXPECT_THAT(route(codex, {}), HasSubstr("has expired"));
  write("codex/auth.json", R"({"auth_mode": "apikey", "OPENAI_API_KEY": "saved"})");
  EXPECT_EQ(route(codex, {{"OPENAI_BASE_URL", "https://gateway.invalid"}}),
            "https://api.openai.com/v1 CODEX_API_KEY=saved");
  write("codex/auth.json", "{");
  EXPECT_THAT(route(codex, {}), HasSubstr("auth.json' is not a JSON object"));
}

TEST_F(Logins, TheRealClaudeCodeSignsInWithEitherToken) {
  const Agent claude = claude_code_agent({.project = project()});
  for (const std::string name : {"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"}) {
    const Headers sent = headers_sent(claude, {{name, "made-up-token"}}, "ANTHROPIC_BASE_URL");
    EXPECT_EQ(http::find_header(sent, "authorization"), "Bearer made-up-token");
    EXPECT_EQ(http::find_header(sent, "x-api-key"), std::nullopt);
    EXPECT_EQ(
        http::find_header(sent, "anthropic-beta").value_or("").find("oauth") != std::string::npos,
        name == "CLAUDE_CODE_OAUTH_TOKEN");
  }
}

TEST_F(Logins, TheRealCodexSignsInWithOpenAisKeyOrWithChatGpt) {
  const Agent codex = codex_agent({.project = project()});
  EXPECT_EQ(
      http::find_header(headers_sent(codex, {{"OPENAI_API_KEY", "made-up-key"}}, "OPENAI_BASE_URL"),
                        "authorization"),
      "Bearer made-up-key");
  const std::string token = save_chatgpt_login(4'000'000'000);
  const std::string saved = read_host_file(project() / "codex/auth.json");
  const Headers sent = headers_sent(codex, {}, "CODEX_CHATGPT_BASE_URL");
  EXPECT_EQ(http::find_header(sent, "authorization"), "Bearer " + token);
  EXPECT_EQ(http::find_header(sent, "chatgpt-account-id"), "account-42");
  EXPECT_EQ(read_host_file(project() / "codex/auth.json"), saved);
}

}  // namespace
}  // namespace sandfork::test
