// Checks, on attempts that are made up.
#include "agents/core/events.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "base/http/headers.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/verdict.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

Attempt sample() {
  using agents::tool_call;
  Attempt attempt{.agent = "claude-code",
                  .workspace = "/workspace",
                  .changes = {{.path = "src/a.py"}, {.path = "b.py"}},
                  .skills_loaded = {"acme:fix-bugs"}};
  attempt.turns.push_back(
      {{.events = {tool_call("1", "Read", Json::object({{"file_path", "a.py"}})),
                   tool_call("2", "Bash", Json::object({{"command", "echo \"hi\""}})),
                   tool_call("3", "Bash", Json::object({{"command", "pytest -q"}})),
                   tool_call("4", "mcp__web__open", {}),
                   {Event::Type::message, "Fixed 3 bugs.\n"}},
        .usage = {.input_tokens = 90, .output_tokens = 10, .cost_usd = 0.5}}});
  return attempt;
}

Attempt graded(const std::string& checks, Attempt attempt = sample()) {
  std::vector<CheckResult> all;
  for (const auto& table :
       environments::Setting::parse("check = [" + checks + "]", "x")["check"].list())
    all.push_back(evals::Check::read(table).make({&attempt}));
  evals::set_verdict(all, attempt);
  return attempt;
}

TEST(Checks, EachKindPassesAndFails) {
  for (const auto& [passing, failing] : std::vector<std::pair<std::string, std::string>>{
           {"file_changed = ['b.py', 'src', './src/*.py', '**/b.py', '/workspace/b.py']",
            "file_changed = 'a.py'"},
           {"file_unchanged = ['tests/', 'a.py']", "file_unchanged = '*.py'"},
           {"file_unchanged = 'sr'", "file_unchanged = '.'"},
           {"reply = 'Fixed'", "reply = 'fixed'"},
           {"reply = {matches = '(?i)fixed \\d+', excludes = 'sorry'}",
            "reply = {contains = 'Fixed', excludes = 'bugs'}"},
           {"reply.equals = 'Fixed 3 bugs.'", "reply.equals = 'Fixed'"},
           {"called_tool = 'shell', count = 2", "called_tool = 'shell', count = 1"},
           {"called_tool = 'Bash', input = 'echo \"hi\"'",
            "called_tool = 'Read', input = 'pytest'"},
           {"called_tool = 'mcp__web__*', max = 1", "called_tool = 'mcp__web__*', min = 2"},
           {"not_called_tool = 'shell', input.matches = '^rm '", "not_called_tool = 'file_read'"},
           {"tool_order = ['file_read', 'shell', 'shell']", "tool_order = ['shell', 'file_read']"},
           {"max_tool_calls = 4", "max_tool_calls = 3"},
           {"loaded_skill = 'fix_bugs'", "loaded_skill = 'fix'"},
           {"max_tokens = 100", "max_tokens = 99"},
           {"max_cost = 0.5", "max_cost = 0.49"},
       }) {
    EXPECT_EQ(graded("{" + passing + "}").verdict, Verdict::passed) << passing;
    EXPECT_EQ(graded("{" + failing + "}").verdict, Verdict::failed) << failing;
  }
}

TEST(Checks, GatesDecideAndScoresAreWeighed) {
  const Attempt scored =
      graded("{reply = 'Fixed'}, {reply = 'no', weight = 3}, {max_tokens = 100, gate = false}");
  EXPECT_TRUE(scored.verdict == Verdict::passed && scored.score == 0.25);
  EXPECT_EQ(graded("{reply = 'no', weight = 2}").verdict, Verdict::failed);
  EXPECT_EQ(graded("{reply = 'Fixed', weight = 2}").verdict, Verdict::passed);
  EXPECT_EQ(graded("").verdict, Verdict::ungraded);
  Attempt silent = sample();
  silent.turns[0].usage = {};
  EXPECT_EQ(graded("{reply = 'no'}, {max_tokens = 5}", silent).verdict, Verdict::failed);
  EXPECT_EQ(graded("{reply = 'Fixed'}, {max_tokens = 5}", silent).reason,
            "at most 5 tokens: the agent reported no usage");
  EXPECT_EQ(graded("{max_cost = 5}", silent).verdict, Verdict::errored);
  // What an agent that was cut off never did must not take it out of the rate.
  silent.ended_by = Ending::time;
  EXPECT_EQ(graded("{max_cost = 5}, {reply = 'Fixed', turn = 2}", silent).verdict, Verdict::failed);
  EXPECT_EQ(graded("{file_unchanged = '/etc/passwd'}").verdict, Verdict::errored);
}

TEST(Checks, AJudgeIsAskedInEitherProtocolAndMustGiveAScore) {
  std::string answer = R"(I like {this}: {"reason": "Good.", "score": "1"})";
  const http::LoopbackServer server([&](const http::RequestHead& head, const std::string& body) {
    const Json request = Json::parse(body);
    const auto key =
        http::find_header(head.headers,
                          head.target == "/v1/messages" ? "x-api-key" : "authorization")
            .value_or("");
    if (!key.ends_with("right-key")) return agents::error_response(401, "not " + key);
    return agents::model_response(
        head.target, request,
        {request.mentions("Fixed 3 bugs") && request.mentions("Is it good?") ? answer : ""});
  });
  const auto ask = [&](const char* model, const char* key) {
    Attempt attempt = sample();
    return evals::Judge({.agent = Agent(nullptr), .judge = JudgeOptions{model, key, server.url()}})
        .ask("Is it good?", attempt, {});
  };
  for (const char* model : {"claude-haiku", "gpt"})
    EXPECT_EQ(ask(model, "right-key").reason, "Good.");
  EXPECT_FAILS(unavailable, "not Bearer ***", ask("gpt", "wrong-key"));
  answer = R"({"score": 7})";
  EXPECT_FAILS(unavailable, "no score from 0 to 1", ask("gpt", "right-key"));
}

}  // namespace
}  // namespace sandfork::test
