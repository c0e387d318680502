// Tasks of our own in Harbor's format.
#include <atomic>

#include "base/http/server.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

class Harbor : public EvalProject {
 protected:
  void task(const std::string& name, const std::string& settings, const std::string& solve,
            const std::string& test) const {
    write("tasks/" + name + "/task.toml", settings);
    write("tasks/" + name + "/instruction.md", "<!-- a canary line -->\n\necho as told\n");
    write("tasks/" + name + "/solution/solve.sh", solve);
    write("tasks/" + name + "/tests/test.sh", test);
  }

  sandfork::Run run(const std::string& experiment) const {
    EvalOptions given = options();
    given.experiments = {experiment};
    given.tasks = project() / "tasks";
    return run_evals(given);
  }

  static std::string reward_if(const std::string& condition) {
    return "set -x; if " + condition + "; then echo 1; else echo 0; fi > /logs/verifier/reward.txt";
  }

  const std::string plain = "[environment]\ndocker_image = 'default'\n";
};

TEST_F(Harbor, ATaskWithAServerRunsAsHarborWouldRunIt) {
  write(
      "tasks/server/environment/Dockerfile",
      "FROM default\nUSER root\nCOPY skills /skills\nWORKDIR /app\nRUN chown user /app\n"
      R"(ENTRYPOINT ["sh", "-c", "echo 127.0.0.1 site.test >> /etc/hosts; (sleep 0.3; python3 -m http.server 80) & exec \"$@\"", "entry"])");
  write("tasks/server/environment/skills/one/SKILL.md", "x");
  task(
      "server", R"(
[environment]
memory = "512M"
skills_dir = "/skills"
env = { GIVEN = "${NOT_SET_ANYWHERE:-fallback}" }
healthcheck = { command = "curl -sf site.test", interval_sec = 0.1, retries = 100 }
[agent]
user = "user"
network_mode = "no-network"
[solution]
env = { ONLY = "oracle" }
[verifier]
env = { WANTED = "user /app fallback oracle one closed no-tests" }
)",
      R"(curl -sf site.test >/dev/null && echo $(whoami; pwd; echo $GIVEN $ONLY; ls ~/.agents/skills; grep -q ^lo /proc/net/route || echo closed; test -e /tests || echo no-tests) > page)",
      reward_if(
          R"sh([ "$(curl -s site.test/page)" = "$WANTED" -a $(whoami) = root ] && grep -q ^lo /proc/net/route)sh"));
  const sandfork::Run oracle = run("oracle");
  EXPECT_THAT(verdicts(oracle), ElementsAre("server passed"))
      << oracle.attempts.at(0).checks.at(0).reason;
  EXPECT_EQ(create_sandbox({.provider = local(), .from = oracle.attempts[0].turns.at(0).snapshot})
                .info()
                .limits.memory,
            512U << 20U);
  EXPECT_THAT(verdicts(run("nop")), ElementsAre("server failed: reward: it is 0.0"));
  const Attempt told = Runs(settings()).attempt(run("sh").attempts.at(0));
  EXPECT_EQ(told.turns.at(0).events.at(0).text + told.turns[0].reply(), "echo as told\nas told");
  EXPECT_FAILS(invalid_input, "regrading is unavailable", regrade_evals(oracle.id, options()));
}

TEST_F(Harbor, AnEntrypointThatEndsIsAnError) {
  write("tasks/x/environment/Dockerfile", "FROM default\nENTRYPOINT echo why; exit 3");
  task("x", "", "", "");
  EXPECT_THAT(verdicts(run("nop")),
              ElementsAre("x errored: the image's ENTRYPOINT exited with 3: why"));
}

TEST_F(Harbor, TheRewardDecidesAndNoneIsAnError) {
  const std::string json = " > /logs/verifier/reward.json";
  task("a-files", plain, "exit 1", reward_if("test -e given"));
  write("tasks/a-files/environment/given", "");
  task("a-image", plain, "sudo mkdir /tests; sudo touch /tests/data",
       reward_if("test -e /tests/data"));
  task("b-forged", plain, "echo 1 > /logs/verifier/reward.txt", "true");
  task("c-json", plain, "",
       R"(echo 0 > /logs/verifier/reward.txt; echo '{"reward": 1, "style": 0.2}')" + json);
  task("d-keys", plain, "", R"(echo '{"speed": 0.5, "works": true}')" + json);
  task("e-nan", plain, "", "echo nan > /logs/verifier/reward.txt");
  task("f-slow-agent", plain + "[agent]\ntimeout_sec = 1", "touch half; sleep 100",
       reward_if("test -e half"));
  task("g-slow-verifier", plain + "[verifier]\ntimeout_sec = 0.2", "", "sleep 100");
  task("h-unhealthy", plain + "healthcheck = {command = 'false', retries = 2, interval_sec = 0}",
       "", "");
  task("i-mark", plain, "", R"(printf '\357\273\2771' > /logs/verifier/reward.txt)");
  task("j-note", plain, "", R"(echo '{"reward": 1, "note": "fine"}')" + json);
  const sandfork::Run all = run("oracle");
  EXPECT_THAT(verdicts(all),
              ElementsAre("a-files passed", "a-image passed",
                          HasSubstr("errored: the verifier wrote no reward"), "c-json passed",
                          "d-keys failed: speed: it is 0.5",
                          HasSubstr("errored: the verifier's reward.txt holds 'nan'"),
                          "f-slow-agent passed", HasSubstr("errored: the verifier ran out of time"),
                          HasSubstr("errored: the health check 'false' failed 2 times"),
                          HasSubstr("reward.txt starts with a byte order mark"),
                          HasSubstr("reward.json has 'fine' under the key 'note'")));
  EXPECT_EQ(all.attempts[4].score, 0.75);
}

TEST_F(Harbor, StepsShareASandboxAndStopBelowTheirLeastReward) {
  task("steps",
       plain +
           "[[steps]]\nname = 'one'\nmin_reward = 1\n[[steps]]\nname = 'two'\nmin_reward.reward = "
           "1\n[[steps]]\nname = 'three'",
       "", reward_if("test -e first"));
  for (const std::string name : {"one", "two", "three"})
    write("tasks/steps/steps/" + name + "/instruction.md", name);
  write("tasks/steps/steps/one/solution/solve.sh", "touch first");
  write("tasks/steps/steps/two/workdir/setup.sh", "test ! -e /tests && cp first second");
  write("tasks/steps/steps/two/tests/test.sh",
        "test -e second && echo 0.5 > /logs/verifier/reward.txt");
  const Attempt attempt = run("oracle").attempts.at(0);
  EXPECT_EQ(attempt.turns.size(), 2U);
  EXPECT_EQ(attempt.reason, "reward: it is 0.75");
  EXPECT_EQ(run("nop").attempts.at(0).turns.size(), 1U);
}

TEST_F(Harbor, AVerifierThatStopsAtAWrongAnswerFailsIt) {
  for (const char* name : {"solvable", "without-solution"})
    task(name, plain, "touch ok", "set -e; test -e ok; echo 1 > /logs/verifier/reward.txt");
  fs::remove_all(project() / "tasks/without-solution/solution");
  EXPECT_THAT(verdicts(run("nop")),
              ElementsAre(HasSubstr("solvable failed"), HasSubstr("without-solution failed")));
}

TEST_F(Harbor, AVerifierThatCannotDownloadItsToolsGivesNoVerdict) {
  std::atomic<int> requests_to_flaky = 0;
  const http::LoopbackServer registry([&](const http::RequestHead& head, const std::string&) {
    const bool is_up = head.target.find("/flaky") != std::string::npos && ++requests_to_flaky > 1;
    return http::Response{is_up ? 200 : 503};
  });
  write("sandfork.toml", "[environment]\nsecrets = ['REGISTRY@" + registry.url() + "']");
  const std::string offline = plain + "allow_internet = false\n";
  const auto fetch = [](const std::string& name) { return "git ls-remote $REGISTRY_URL/" + name; };
  task("a-stops", offline, "", "set -e; " + fetch("down") + "; " + reward_if("true"));
  task("b-gives-0", offline, "", reward_if(fetch("down")));
  task("c-recovers", offline, "", reward_if(fetch("flaky")));
  for (const char* name : {"a-stops", "b-gives-0", "c-recovers"})
    fs::remove_all(project() / "tasks" / name / "solution");
  task("d-solvable", offline, "", reward_if(fetch("down")));
  task("e-needs-none", offline, "touch ok", fetch("down") + "; " + reward_if("test -e ok"));
  shell("REGISTRY=a-made-up-key sandfork eval sh --tasks tasks");
  const std::string outage = " errored: the verifier could not download";
  EXPECT_THAT(verdicts(Runs(settings()).read()),
              ElementsAre(HasSubstr("a-stops" + outage), HasSubstr("b-gives-0" + outage),
                          "c-recovers passed", HasSubstr("d-solvable" + outage),
                          HasSubstr("e-needs-none failed")));
}

TEST_F(Harbor, AQuestionIsAnsweredAndDoesNotRenewTheTime) {
  task("asks", plain + "[agent]\ntimeout_sec = 2", "", reward_if("test -e answered"));
  const auto ask_for_ever = [](TurnContext& context) {
    if (!context.answers.empty())
      context.sandbox->files().write("answered", context.answers[0].text);
    context.sandbox->run("sleep 0.5", {.stop = context.stop});
    context.emit({.type = Event::Type::input_requested, .text = "Shall I?", .id = "q"});
    return TurnStatus::waiting;
  };
  EvalOptions given = options();
  given.defined_experiments = {
      {"asker", define_sandbox_agent({.name = "asker", .send = ask_for_ever}), {}, settings()}};
  given.tasks = project() / "tasks";
  const Attempt attempt = run_evals(given).attempts.at(0);
  EXPECT_EQ(attempt.verdict, Verdict::passed) << attempt.reason;
  EXPECT_EQ(attempt.ended_by, Ending::time);
  EXPECT_LE(attempt.turns.size(), 5U);
}

TEST_F(Harbor, ScriptsWithWindowsLineEndsAreRefused) {
  task("x", plain, "", "set -e\r\ntest -e solved\r\necho 1 > /logs/verifier/reward.txt");
  EXPECT_FAILS(invalid_input, "tests/test.sh' has Windows line ends", run("nop"));
  task("x", plain, "#!/bin/bash\r\ntouch solved\r\n", "");
  EXPECT_FAILS(invalid_input, "solution/solve.sh' has Windows line ends", run("nop"));
}

TEST_F(Harbor, AMendedVerifierGradesTheSavedWorkAndSoDoesAContinuation) {
  task("x", plain, "", "exit 1");
  const sandfork::Run first = run("sh");
  ASSERT_THAT(verdicts(first), ElementsAre(HasSubstr("errored: the verifier wrote no reward")));
  task("x", plain, "", reward_if("test -e solved"));
  const Attempt again = resume_evals(first.id, options()).attempts.at(0);
  const std::string snapshot = first.attempts[0].turns.at(0).snapshot;
  EXPECT_EQ(again.verdict, Verdict::failed);
  EXPECT_EQ(again.turns.at(0).snapshot, snapshot);
  EXPECT_EQ(shell("sandfork continue " + snapshot + " true").status, 1);
  EXPECT_EQ(shell("sandfork continue " + snapshot + " 'touch solved'").status, 0);
  EXPECT_EQ(shell("sandfork shell --with-tests " + snapshot, "ls /tests").out, "test.sh\n");
}

TEST_F(Harbor, WhatWeLackIsRefusedByName) {
  for (const auto& [settings, message] :
       {std::pair("gpus = 1", "task.toml:3: environment.gpus: sandfork does not support GPUs"),
        {"os = 'Windows'", "only Linux"},
        {"mcp_servers = [{}]", "MCP servers"},
        {"[verifier]\nenvironment_mode = 'separate'", "separate verifier"},
        {"env.A = '${NOT_SET_ANYWHERE}'", "is not set"}}) {
    task("x", plain + settings, "", "");
    EXPECT_FAILS(invalid_input, message, run("nop"));
  }
  write("tasks/x/environment/docker-compose.yaml", "");
  write("tasks/old/task.yaml", "");
  EXPECT_THAT(shell("sandfork eval nop --tasks tasks").err,
              AllOf(HasSubstr("Docker Compose"), HasSubstr("Terminal-Bench 1")));
}

}  // namespace
}  // namespace sandfork::test
