// Retries, resuming and budgets: no attempt is lost to a fault, and none is paid for twice.
#include <atomic>

#include "agents/mock_model/model_wire.hpp"
#include "base/text/strings.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

using testing::StartsWith;

/// A judge on loopback that gives full marks, once it has refused as often as it is told to.
class Recovery : public EvalProject {
 protected:
  std::string judge() const {
    return "judge = {model = 'gpt', api_key = 'a-made-up-key', base_url = '" + server_.url() +
           "'}\n";
  }

  /// An agent without a sandbox, at one cent for each token of input.
  static Experiment experiment_of(const SendTurn& send) {
    return {.name = "own", .agent = define_agent("own", send), .model = {.prices = Prices{1e4}}};
  }

  sandfork::Run run_of(Experiment experiment, const std::string& resume = "") const {
    experiment.environment = settings();
    EvalOptions given = options();
    given.defined_experiments = {experiment};
    given.parallel = 8;
    return resume.empty() ? run_evals(given) : resume_evals(resume, given);
  }

  static std::string snapshot_in(const sandfork::Run& run) {
    return run.attempts.at(0).turns.at(0).snapshot;
  }

  std::atomic<int> refusals = 0;
  std::atomic<int> status = 429;
  std::atomic<int> requests = 0;
  const std::string judged = "[[check]]\njudge = 'Good?'\ngate = false\n";

 private:
  http::LoopbackServer server_{[this](const http::RequestHead& head, const std::string& body) {
    ++requests;
    if (refusals-- > 0) return http::Response{.status = status, .headers = {{"Retry-After", "0"}}};
    return agents::model_response(head.target, Json::parse(body),
                                  {.text = R"({"score": 1})", .usage = {.input_tokens = 3}});
  }};
};

TEST_F(Recovery, AJudgeIsAskedAgainAndItsCostCounts) {
  experiment("sh", judge() + "attempts = 3\nbudget = 0.05\nprices = {input = 10000, output = 0}");
  eval("x", "true", judged);
  refusals = 1;
  const sandfork::Run run = run_evals(options());
  EXPECT_THAT(verdicts(run), testing::UnorderedElementsAre("x passed", "x passed",
                                                           "x skipped: the budget is spent"));
  EXPECT_EQ(requests, 3);
  EXPECT_NEAR(summarize(run).at(0).usage.cost_usd.value_or(0), 0.06, 1e-9);
}

TEST_F(Recovery, ResumingRedoesOnlyTheGradingOfSavedWork) {
  experiment("sh", judge());
  eval("fork", "touch made", judged + "[[check]]\nrun = 'test -e made'");
  eval("live", "sleep 100 >/dev/null 2>&1 & echo $! > pid",
       judged + "[[check]]\nrun = 'kill -0 $(cat pid)'", "grade = 'live'");
  refusals = 2;
  status = 401;
  const sandfork::Run first = run_evals(options());
  ASSERT_THAT(verdicts(first), testing::Each(HasSubstr("errored: Good?")));
  const sandfork::Run second = resume_evals(first.id, options());
  EXPECT_THAT(verdicts(second), ElementsAre("fork passed", "live passed"));
  EXPECT_EQ(snapshot_in(second), snapshot_in(first));
  EXPECT_EQ(second.attempts[0].earlier_verdict, Verdict::errored);
  EXPECT_EQ(requests, 4);
}

TEST_F(Recovery, AnOutageIsTriedAgainAndThenLeftToResume) {
  int outages = 3;
  Experiment flaky = experiment_of([&](TurnContext& context) {
    context.usage = {.input_tokens = 1};
    if (outages-- > 0) context.ended_by = Ending::outage;
    context.emit({Event::Type::message, "42"});
    return TurnStatus::completed;
  });
  flaky.retries = 0;
  eval("x", "Well?", "[[check]]\nreply = '42'");
  const std::string id = run_of(flaky).id;
  EXPECT_THAT(verdicts(run_of(flaky, id)), ElementsAre(StartsWith("x errored")));
  flaky.retries = 1;
  const Attempt attempt = run_of(flaky, id).attempts.at(0);
  EXPECT_EQ(attempt.verdict, Verdict::passed);
  EXPECT_EQ(attempt.retried.size(), 3U);
  EXPECT_NEAR(attempt.total_usage().cost_usd.value_or(0), 0.04, 1e-9);
}

TEST_F(Recovery, WhatAnInterruptedAttemptHasCostStillCounts) {
  const std::stop_source stop;
  Experiment cut = experiment_of([&](TurnContext& context) {
    context.usage = {.input_tokens = 1};
    stop.request_stop();
    return TurnStatus::completed;
  });
  cut.environment = settings();
  eval("x", "Go", "[[check]]\nmax_tokens = 9");
  EvalOptions given = options();
  given.defined_experiments = {cut};
  given.stop = stop.get_token();
  const sandfork::Run run = run_evals(given);
  EXPECT_EQ(run.attempts.at(0).ended_by, Ending::interrupted);
  const Attempt again = run_of(cut, run.id).attempts.at(0);
  EXPECT_EQ(again.verdict, Verdict::passed);
  EXPECT_NEAR(again.total_usage().cost_usd.value_or(0), 0.02, 1e-9);
}

TEST_F(Recovery, APullIsTriedAgain) {
  experiment("sh", "retries = 1");
  eval("x", "true", "[environment]\nimage = '127.0.0.1:9/down'");
  const HostResult result = shell("sandfork eval 2>&1 | grep -c 'x: trying again'");
  EXPECT_EQ(result.out, "1\n");
  EXPECT_THAT(verdicts(Runs(settings()).read()), ElementsAre(StartsWith("x errored")));
}

TEST_F(Recovery, AttemptsUnderWayCountAgainstTheBudget) {
  Experiment dear = experiment_of([](TurnContext& context) {
    std::this_thread::sleep_for(50ms);
    context.usage = {.input_tokens = 4};
    return TurnStatus::completed;
  });
  dear.attempts = 8;
  eval("x", "Go", "[[check]]\nmax_tokens = 9");
  for (const auto& [budget, made] : {std::pair(0.01, 1U), {0.15, 4U}}) {
    dear.budget = budget;
    EXPECT_EQ(summarize(run_of(dear)).at(0).passed, made);
  }
}

TEST_F(Recovery, AnEditIsGradedAgainOrRefusedByName) {
  eval("x", "touch made", "[[check]]\nrun = 'test -e other'");
  const sandfork::Run first = run_evals(options());
  experiment("sh", "attempts = 2");
  const std::string check = "[[check]]\nrun = 'test -e made'";
  const auto expect_refusal = [&](const std::string& part) {
    EXPECT_FAILS(invalid_input,
                 "the eval 'x' has changed since the experiment 'sh' attempted it, in its " + part,
                 resume_evals(first.id, options()));
  };
  eval("x", "touch other", check);
  expect_refusal("checks and prompts");
  eval("x", "touch made", "[[check]]\nrun = 'test -e other'", "timeout = '1h'");
  expect_refusal("timeout");
  eval("x", "touch made", check);
  write("evals/x/workspace/hint", "");
  expect_refusal("checks and workspace");
  fs::remove_all(project() / "evals/x/workspace");
  const sandfork::Run second = resume_evals(first.id, options());
  EXPECT_THAT(verdicts(second), ElementsAre("x passed", "x passed"));
  EXPECT_EQ(snapshot_in(second), snapshot_in(first));
}

TEST_F(Recovery, AFailedStepOfPrepareLeavesItsOutputAndIsResumed) {
  eval("x", "true",
       "[environment]\nprepare = ['python3 -m no_such_module']\n[[check]]\nrun = 'true'");
  const sandfork::Run run = run_evals(options());
  EXPECT_THAT(Runs(settings()).attempt(run.attempts.at(0)).setup_output,
              HasSubstr("No module named"));
  eval("x", "true", "[[check]]\nrun = 'true'");
  const Attempt again = Runs(settings()).attempt(resume_evals(run.id, options()).attempts.at(0));
  EXPECT_EQ(again.verdict, Verdict::passed);
  EXPECT_EQ(again.setup_output, "");
}

TEST_F(Recovery, RegradingPreparesAgainWhatGcHasDeleted) {
  write("evals/x/workspace/given", "only this test has it");
  eval("x", "touch made", "[[check]]\nrun = 'false'");
  const sandfork::Run run = run_evals(options());
  local().delete_snapshot(run.attempts.at(0).base);
  eval("x", "touch made", "[[check]]\nrun = 'ls given made'");
  EXPECT_THAT(verdicts(regrade_evals(run.id, options())), ElementsAre("x passed"));
}

TEST_F(Recovery, RegradingUsesAnEditedPrepare) {
  const std::string check = "[[check]]\nrun = 'ls made ~/tool'\n";
  eval("x", "touch made ~/tool", check);
  const sandfork::Run run = run_evals(options());
  ASSERT_THAT(verdicts(run), ElementsAre(StartsWith("x failed")));
  eval("x", "touch made ~/tool", check + "[environment]\nprepare = ['touch ~/tool']");
  EXPECT_THAT(verdicts(regrade_evals(run.id, options())), ElementsAre("x passed"));
}

TEST_F(Recovery, ARunOfFormat1KeepsItsVerdictsAndItsTimeoutCanBeGraded) {
  eval("good", "touch made", "[[check]]\nrun = 'test -e made'");
  eval("slow", "touch made; sleep 9", "[[check]]\nrun = 'test -e made'", "timeout = '500ms'");
  eval("unchecked", "true");
  const sandfork::Run seed = run_evals(options());
  const Attempt& slow = seed.attempts.at(1);
  // These three records are in format 1, but name snapshots of this store.
  const fs::path run = ".sandfork/runs/old";
  write(run / "run.json",
        Json::parse(read_host_file(project() / ".sandfork/runs" / seed.id / "run.json"))
            .with({{"format", 1}, {"id", "old"}})
            .dump());
  for (
      const auto& [name, members] : std::map<std::string, std::string>{
          {"good",
           R"("verdict":"passed","reason":null,"regradable":true,"checks":[{"label":"test -e made","question":null,"reason":"it exited with 0","score":1,"verdict":"passed","weight":null}],"turns":[{"status":"completed","timed_out":false,)"},
          {"slow",
           R"("verdict":"errored","reason":"the agent ran out of time after 516ms","regradable":false,"checks":[],"turns":[{"status":"errored","timed_out":true,)"},
          {"unchecked",
           R"("verdict":"passed","reason":null,"regradable":true,"checks":[],"turns":[{"status":"completed","timed_out":false,)"}}) {
    const fs::path folder = run / "sh" / name / "1";
    write(
        folder / "result.json",
        R"({"format":1,"run":"old","experiment":"sh","eval":")" + name +
            R"(","attempt":1,"agent":"command","model":null,"provider":"local","workspace":"/workspace","score":null,"started_ms":4e12,"duration_ms":400,"changes":[{"kind":"added","path":"made","type":"file"}],"base":")" +
            slow.base + "\"," + members +
            R"("duration_ms":71,"scripted":false,"state":"{}","snapshot":")" +
            slow.turns.at(0).snapshot + "\"}]}");
    write(folder / "trace.json", R"({"format":1,"spans":[]})");
    write(folder / "agent-setup.json", Runs(settings()).attempt(slow).setup);
  }
  const Runs runs(settings());
  EXPECT_THAT(verdicts(runs.read("old")),
              ElementsAre("good passed", "slow errored: the agent ran out of time after 516ms",
                          "unchecked passed"));
  EXPECT_THAT(runs.report(runs.read("old")), Not(HasSubstr("\"damage\":\"")));
  const sandfork::Run resumed = resume_evals("old", options());
  EXPECT_THAT(verdicts(resumed), ElementsAre("good passed", "slow passed", "unchecked passed"));
  EXPECT_EQ(resumed.attempts[1].turns.at(0).snapshot, slow.turns[0].snapshot);
}

}  // namespace
}  // namespace sandfork::test
