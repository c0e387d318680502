// Every way in which an attempt can end, through each agent's real program and in both formats of
// task, with the verdict, the rate and the cost that follow.
#include "base/text/strings.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

/// Who causes the ending, which decides how an attempt that has solved its task is counted.
enum class Cause { agent, agents_files, outside };

struct Outcome {
  std::string name;
  Ending ending = Ending::none;
  Cause cause = Cause::agent;
  /// What the agent does after its work: a shell command, or else a reply of its model.
  std::string command{};
  std::string reply{};
  /// A line of `[environment]`.
  std::string limit{};
};

// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture a parameter.
class Outcomes : public EvalProject, public testing::WithParamInterface<std::string> {
 protected:
  static bool is_command() { return GetParam() == "command"; }

  static std::vector<Outcome> outcomes() {
    using enum Ending;
    std::vector<Outcome> all{
        {.name = "finishes", .command = "true"},
        {.name = "time", .ending = time, .command = "sleep 1000"},
        {.name = "disk",
         .ending = disk,
         .command = "for i in $(seq 50); do head -c 20M /dev/zero > /tmp/$i; sleep 0.05; done",
         .limit = "disk = '100M'"},
        {.name = "crash", .ending = crash, .command = is_command() ? "kill -9 0" : "kill -9 $PPID"},
        {.name = "hangs-the-tests",
         .cause = Cause::agents_files,
         .command = "echo 'while 1: pass' > code.py"}};
    const std::vector<Outcome> of_commands{
        {.name = "memory",
         .ending = memory,
         .command = "exec tail /dev/zero",
         .limit = "memory = '64M'"},
        {.name = "flood", .ending = output, .command = "head -c 70M /dev/zero"},
        {.name = "status", .ending = exit_status, .command = "exit 3"},
        {.name = "missing-command", .ending = exit_status, .command = "no-such-command"},
        {.name = "deletes-the-workspace",
         .cause = Cause::agents_files,
         .command = "sudo rm -r /workspace"}};
    const std::vector<Outcome> of_models{
        {.name = "refusal", .ending = refusal, .reply = "stop_reason = 'refusal'"},
        {.name = "output", .ending = output, .reply = "stop_reason = 'max_tokens'\nsay = 'And'"},
        {.name = "context",
         .ending = context,
         .reply =
             GetParam() == "claude-code"
                 ? "status = 400\nsay = 'prompt is too long: 300000 tokens > 200000 maximum'"
                 : "status = 400\nsay = 'Your input exceeds the context window of this model.'"},
        {"outage", outage, Cause::outside, "", "status = 429\ncode = 'rate_limit_exceeded'"},
        {"fault", fault, Cause::outside, "", "status = 400\nsay = 'no such model'"}};
    const std::vector<Outcome>& more = is_command() ? of_commands : of_models;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  }

  /// The mock model's first reply costs a dollar, and the others nothing.
  static std::string script_for(const std::vector<Outcome>& all) {
    const std::string paid = "usage = { input_tokens = 1000 }\n";
    std::string script = "[[reply]]\nprompt = 'touch solved'\nrun = 'touch solved'\n" + paid +
                         "[[reply]]\nprompt = 'touch other'\nrun = 'touch other'\n" + paid;
    for (const Outcome& each : all) {
      // codex would otherwise leave a long command in the background.
      const std::string call =
          GetParam() == "codex" ? "tool = 'exec_command'\ninput.yield_time_ms = 30000\ninput.cmd = "
                                : "run = ";
      script += "[[reply]]\nprompt = '# " + each.name + ".'\nusage = {}\n" +
                (each.reply.empty() ? call + Json(each.command).dump() : each.reply) + "\n";
    }
    return script + "[[reply]]\nsay = 'Done.'\nusage = {}\n";
  }

  /// The task is to make the file `solved`, and its tests also run `code.py`.
  void add_eval(const Outcome& outcome, bool is_harbor, bool solves) const {
    const std::string name =
        outcome.name + (is_harbor ? ".harbor" : ".own") + (solves ? ".solved" : "");
    const std::string prompt =
        "touch "s + (solves ? "solved" : "other") + " # " + outcome.name + ".\n" + outcome.command;
    const std::string few_seconds = is_command() ? "3" : "20";
    const std::string agents_seconds = outcome.ending == Ending::time ? few_seconds : "600";
    const std::string tests_seconds = outcome.cause == Cause::agents_files ? "3" : "600";
    const std::string test = "test -e solved && { test ! -e code.py || python3 code.py; }";
    const fs::path folder = "evals/" + name;
    write(folder / "solution/solve.sh", "touch solved");
    if (!is_harbor) {
      eval(name, prompt,
           "[[check]]\nrun = '" + test + "'\ntimeout = '" + tests_seconds + "s'\n[environment]\n" +
               outcome.limit,
           "timeout = '" + agents_seconds + "s'");
      return;
    }
    write(folder / "instruction.md", prompt);
    write(folder / "task.toml", "agent.timeout_sec = " + agents_seconds +
                                    "\nverifier.timeout_sec = " + tests_seconds +
                                    "\n[environment]\ndocker_image = 'default'\nworkdir = "
                                    "'/workspace'\nallow_internet = false\n" +
                                    replace_all(outcome.limit, "disk", "storage"));
    write(folder / "tests/test.sh",
          "if " + test + "; then echo 1; else echo 0; fi > /logs/verifier/reward.txt");
  }
};
INSTANTIATE_TEST_SUITE_P(Real, Outcomes, testing::Values("command", "claude-code", "codex", "bub"),
                         [](const auto& each) { return replace_all(each.param, "-", "_"); });

TEST_P(Outcomes, EachIsGradedAndCountedByOneRule) {
  const std::vector<Outcome> all = outcomes();
  if (!is_command()) {
    write("script.toml", script_for(all));
    write("experiments/sh.toml",
          "script = 'script.toml'\nprices = { input = 1000, output = 0 }\nmodel = '"s +
              (GetParam() == "claude-code" ? "claude-sonnet-4-6" : "gpt-5.5") +
              "'\n[agent]\nkind = '" + GetParam() + "'");
  }
  // The command agent is quick, so it also runs each case without solving the task.
  for (const Outcome& outcome : all) {
    for (const bool is_harbor : {false, true}) {
      add_eval(outcome, is_harbor, true);
      if (is_command() || outcome.name == "refusal") add_eval(outcome, is_harbor, false);
    }
  }
  const sandfork::Run run = run_evals(options());

  std::map<Verdict, double> counts;
  for (const Attempt& attempt : run.attempts) {
    SCOPED_TRACE(attempt.eval + ": " + attempt.reason);
    const Outcome& outcome = *std::ranges::find(all, split(attempt.eval, '.')[0], &Outcome::name);
    Verdict verdict = outcome.cause == Cause::agent && attempt.eval.ends_with(".solved")
                          ? Verdict::passed
                          : Verdict::failed;
    if (outcome.cause == Cause::outside) verdict = Verdict::errored;
    ++counts[verdict];
    EXPECT_EQ(to_string(attempt.verdict), to_string(verdict));
    EXPECT_EQ(to_string(attempt.ended_by), to_string(outcome.ending));
    EXPECT_EQ(attempt.usage().cost_usd, is_command() ? std::nullopt : std::optional(1.0));
  }
  const ExperimentSummary summary = summarize(run).at(0);
  EXPECT_EQ(run.attempts.size(), is_command() ? 40U : 22U);
  EXPECT_EQ(summary.left_out, counts[Verdict::errored]);
  EXPECT_NEAR(summary.pass_rate.value_or(-1),
              counts[Verdict::passed] / (counts[Verdict::passed] + counts[Verdict::failed]), 1e-9);
  EXPECT_EQ(summary.usage.cost_usd, is_command() ? std::nullopt : std::optional(22.0));
}

}  // namespace
}  // namespace sandfork::test
