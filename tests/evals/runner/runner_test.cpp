#include "base/text/strings.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

using testing::StartsWith;
using Runner = EvalProject;

constexpr const char* kPasses = "[[check]]\nrun = 'true'";

TEST_F(Runner, TheCommandGivesVerdictsSnapshotsAndAStatus) {
  experiment("sh", "attempts = 2");
  write("evals/good/workspace/given", "1\n");
  eval("good", "echo 2 >> given",
       "[[turn]]\nprompt = 'echo 3 >> given'\n[[check]]\nrun = 'cat given'\noutput.equals = "
       "\"1\\n2\\n3\"");
  eval("bad", "true", "[[check]]\nrun = 'printf \"<&\\033[2J\\377\"; false'");
  const HostResult result = shell("sandfork eval --json --junit out/junit.xml");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, Not(HasSubstr("\033")));
  const std::vector<Json> attempts = Json::parse(result.out)["attempts"].items();
  ASSERT_EQ(attempts.size(), 4U);
  const Json& last = attempts[3];
  EXPECT_EQ(last["experiment"].text() + last["eval"].text() + last["attempt"].dump() +
                last["verdict"].text(),
            "shgood2passed");
  const std::vector<std::string> snapshots = last["snapshots"].texts();
  ASSERT_EQ(snapshots.size(), 2U);
  EXPECT_EQ(shell("sandfork gc >&2; sandfork run --from " + snapshots[0] +
                  " -- cat given; sandfork diff " + snapshots[0] + " " + snapshots[1])
                .out,
            "1\n2\nM /workspace/given\n");
  EXPECT_EQ(
      shell(
          R"py(python3 -c "import xml.etree.ElementTree as x; s = x.parse('out/junit.xml').find('testsuite'); print(s.get('tests'), s.get('failures'))")py")
          .out,
      "4 2\n");
  EXPECT_THAT(read_host_file(project() / "out/junit.xml"), HasSubstr("&lt;&amp;\\x1b[2J\\xff"));

  EXPECT_EQ(shell("sandfork eval --fail-under 50%").status, 0);
  EXPECT_EQ(shell("sandfork eval --fail-under 0.51").status, 1);
  EXPECT_EQ(shell("sandfork eval sh --only 'g*'").status, 0);
  eval("broken", "true", "[environment]\nprepare = ['exit 7']");
  EXPECT_EQ(shell("sandfork eval --only '!bad' --fail-under 0").status, 2);

  const HostResult carried_on =
      shell("sandfork continue " + snapshots[0] + " 'echo other >> given; cat given'");
  EXPECT_THAT(carried_on.out, HasSubstr("\n1\n2\nother\n")) << carried_on.err;
  EXPECT_EQ(
      shell("sandfork runs rm $(sandfork runs ls --json | jq -r .[].id); sandfork runs ls --json")
          .out,
      "[]\n");
  EXPECT_FALSE(local().find_snapshot(snapshots[0]));
}

TEST_F(Runner, EachMistakeIsNamedBeforeAnythingStarts) {
  const std::string turn = "[[turn]]\nprompt = 'x'\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "evals/z/eval.toml:1: it needs the key 'turn'"},
           {"[turn]\nprompt = 'x'", "eval.toml:1: turn: it must be a list"},
           {turn + "[[check]]\nfile_change = 'a'",
            "eval.toml:4: check.file_change: there is no such key; did you mean 'file_changed'?"},
           {turn + "[[check]]\nrun = 'a'\nreply = 'b'",
            "eval.toml:5: check.reply: a check has one subject"},
           {turn + "[[check]]\nreply = 'b'\nstatus = 1", "it does not go with `reply`"},
           {turn + "[[check]]\nreply.matches = '('", "not a regular expression"},
           {turn + "[[check]]\nreply = 'a'\nturn = 2",
            "eval.toml:5: check.turn: it must be a whole number from 1 to 1"},
           {turn + "[[check]]\njudge = 'Good?'", "the experiment 'sh' needs a [judge]"},
           {turn + "[environment]\nimag = 'x'", "eval.toml:4: environment.imag"},
           {"timeout = 30\n" + turn, "eval.toml:1: timeout: it must be a duration"},
           {turn + "[[check]]\nfile_unchanged = '../x'",
            "eval.toml:4: check.file_unchanged: '../x' is outside"},
           {turn + "[[check]]\nfile_unchanged = '.git/*'", "are not recorded"},
           {turn + "[[check]]\nnot_called_tool = 'shell'", "reports no tools"},
           {turn + "[[check]]\nmax_tokens = 5", "reports no tools"},
           {"ref = 'v1'\n" + turn, "it goes with `repo`"},
       }) {
    eval("a", "true");
    write("evals/z/eval.toml", text);
    EXPECT_FAILS(invalid_input, message, run_evals(options())) << text;
  }
  EXPECT_EQ(shell("echo earlier > junit.xml; sandfork eval --junit junit.xml").status, 2);
  EXPECT_EQ(read_host_file(project() / "junit.xml"), "earlier\n");
  EXPECT_THAT(shell("sandfork eval sh --resume 1").err,
              HasSubstr("EXPERIMENT goes with a new run"));
  eval("z", "true");
  shell(
      "mkdir -p evals/z/tests/sub; cd evals/z/tests; ln -s ../x sub/inside; ln -s ../../shared "
      "out");
  EXPECT_FAILS(invalid_input, "tests/out' is a symlink that leads out", run_evals(options()));
  EXPECT_THAT(shell("sandfork eval --only typo").err, HasSubstr("no eval matches 'typo'"));
  EXPECT_FALSE(fs::exists(project() / ".sandfork"));
}

TEST_F(Runner, HiddenTestsAreOutOfTheAgentsReach) {
  const std::string tamper =
      "! test -e /tests || exit 1; sudo mkdir /tests; sudo touch /tests/planted; "
      "(while :; do echo forged | sudo tee /tests/key; sleep 0.01; done) >/dev/null 2>&1 &";
  write("evals/fork/tests/key", "real");
  eval("fork", tamper,
       "[[check]]\nrun = 'sleep 0.2; ls /tests; cat /tests/key'\noutput.equals = \"key\\nreal\"");
  const std::string serve =
      "python3 -m http.server 8123 >/dev/null 2>&1 & until curl -so /dev/null localhost:8123; do "
      "sleep 0.02; done";
  write("evals/live/tests/key", "real");
  eval("live", serve, "[[check]]\nrun = 'curl -sf localhost:8123 && cat /tests/key'",
       "grade = 'live'");
  const sandfork::Run run = run_evals(options());
  EXPECT_THAT(verdicts(run), ElementsAre("fork passed", "live passed"));
  EXPECT_FALSE(create_sandbox({.provider = local(), .from = run.attempts[1].turns[0].snapshot})
                   .files()
                   .exists("/tests"));
  EXPECT_THAT(verdicts(regrade_evals(run.id, options())),
              ElementsAre("fork passed", "live passed"));
  write("evals/live/tests/key", "edited");
  EXPECT_THAT(verdicts(regrade_evals(run.id, options())),
              ElementsAre("fork passed", StartsWith("live errored: its checks have changed")));
  eval("live", serve, "[[check]]\nrun = 'false'");
  EXPECT_THAT(verdicts(regrade_evals(run.id, options())),
              ElementsAre("fork passed", StartsWith("live failed")));
}

TEST_F(Runner, AFaultCostsOneAttemptAndAnEvalWithoutChecksIsNotGraded) {
  eval("fine", "true");
  eval("flood", "head -c 100M /dev/zero");
  eval("later", "true", "", "skip = 'not yet'");
  eval("no-repo", "true", "", "repo = './nowhere'");
  EXPECT_THAT(
      verdicts(run_evals(options())),
      ElementsAre("fine ungraded", "flood failed: the agent wrote more than 64 MiB in one turn",
                  "later skipped: not yet", StartsWith("no-repo errored: cannot fetch")));
  EXPECT_EQ(shell("find .sandfork -size +20M").out, "");
}

TEST_F(Runner, ARepositoryComesWithItsPastAndNothingElse) {
  write("origin/file", "old");
  commit("origin", "v0");
  write("origin/file", "wanted");
  const std::string wanted = commit("origin", "v1");
  write("origin/file", "the fix");
  const std::string later = commit("origin", "v2");
  write("evals/x/workspace/extra", "laid over");
  eval("x",
       "cat file extra prepared; echo; git rev-parse HEAD; git rev-list --count --all; git remote; "
       "git tag; git status --short; git cat-file -e " +
           later + " 2>/dev/null || echo no later commit; grep -rl origin .git || true",
       "[environment]\nprepare = ['cat file extra > prepared']", "repo = './origin'\nref = 'v1'");
  const Runs runs(settings());
  EXPECT_EQ(
      runs.attempt(run_evals(options()).attempts.at(0)).turns.at(0).reply(),
      "wantedlaid overwantedlaid over\n" + wanted + "\n2\n?? extra\n?? prepared\nno later commit");
}

TEST_F(Runner, AnEvalsOwnImageWinsOverTheProjectsDockerfile) {
  write("sandbox/Dockerfile", "FROM default\nRUN false\n");
  eval("own", "true", "[environment]\nimage = 'default'");
  EXPECT_THAT(verdicts(run_evals(options())), ElementsAre("own ungraded"));
}

TEST_F(Runner, ACrashLosesNoFinishedAttemptAndResumeMakesTheRest) {
  write("sandfork.toml", "[environment]\nnetwork = 'deny-all'");
  experiment("sh", "attempts = 3");
  eval("a", "true", kPasses);
  for (const char* signal : {"KILL", "TERM"}) {
    eval("b", "sleep 100");
    shell(
        "sandfork eval --parallel 1 2> log & until grep -q ^passed log; do sleep 0.01; done; kill -"s +
        signal + " $!; wait $!");
    const sandfork::Run before = Runs(settings()).read();
    ASSERT_THAT(verdicts(before), ElementsAre("a passed"));
    eval("b", "true", kPasses);
    const sandfork::Run after = resume_evals(before.id, options());
    EXPECT_EQ(std::ranges::count(after.attempts, Verdict::passed, &Attempt::verdict), 6);
    EXPECT_EQ(after.attempts[0].turns[0].snapshot, before.attempts[0].turns[0].snapshot);
  }
  experiment("sh", "model = 'another'");
  EXPECT_FAILS(invalid_input, "another agent, model", resume_evals("", options()));
  write("experiments/sh.toml", "[agent]\nkind = 'command'\nrun = 'bash'");
  EXPECT_FAILS(invalid_input, "another agent, model", resume_evals("", options()));
}

TEST_F(Runner, AnInterruptionThatComesTwiceStillEndsWithASummary) {
  eval("slow", "sleep 100");
  EXPECT_THAT(shell("timeout -s INT 1 sandfork eval").err,
              AllOf(HasSubstr("slow has no [[check]]"), HasSubstr("to carry on")));
}

TEST_F(Runner, ARunIsFoundWithoutReadingAnyOther) {
  const auto add = [&](const std::string& id, int started) {
    write(".sandfork/runs/" + id + "/run.json",
          Json::object({{"format", 2}, {"started_ms", started}}).dump());
  };
  add("a-1", 3);
  add("a-12", 1);
  add("b-1", 2);
  write(".sandfork/runs/b-2/no-record", "");
  const Runs runs(settings());
  EXPECT_EQ(runs.read().id, "a-1");
  EXPECT_FAILS(not_found, "has no run '..'", runs.read(".."));
  EXPECT_FAILS(not_found, "has no run 'b-2'", runs.read("b-2"));

  fs::create_directories(project() / ".sandfork/runs/unreadable/run.json");
  EXPECT_THROW(runs.ids(), Error);
  EXPECT_EQ(runs.read("a-1").id, "a-1");
  EXPECT_EQ(runs.read("b").id, "b-1");
  EXPECT_FAILS(invalid_input, "several runs", runs.read("a"));
}

TEST_F(Runner, AWorkspaceThatIsEditedWhileItIsPreparedIsNotCachedAsTheOldOne) {
  write("evals/x/workspace/file", "old");
  eval("x", "true", "[[check]]\nrun = 'grep old file'");
  EvalOptions editing = options();
  editing.project.prepare = {
      {project(), [&](const Sandbox&) { write("evals/x/workspace/file", "new"); }}};
  EXPECT_THAT(verdicts(run_evals(editing)), ElementsAre(HasSubstr("changed while a template")));
  write("evals/x/workspace/file", "old");
  EXPECT_THAT(verdicts(run_evals(editing)), ElementsAre("x passed"));
}

TEST_F(Runner, RemovingACopyOfARunLeavesTheOriginalWhole) {
  eval("x", "echo 1 > made");
  const sandfork::Run run = run_evals(options());
  const std::string snapshot = run.attempts.at(0).turns.at(0).snapshot;
  const TempDir copy;
  const TempDir other;
  ASSERT_EQ(shell("cp -a . " + copy.path().native() + " && cd " + copy.path().native() +
                  " && sandfork eval --regrade " + run.id +
                  " && sandfork runs rm $(sandfork runs ls --json | jq -r .[].id)")
                .status,
            0);
  ASSERT_TRUE(local().find_snapshot(snapshot));

  Runs(settings()).export_to(run.id, project() / "run.tar");
  const Runs there({.provider = local(), .project = other.path()});
  there.remove(there.import_from(project() / "run.tar"));
  ASSERT_TRUE(local().find_snapshot(snapshot));
  there.import_from(project() / "run.tar");
  Runs(settings()).remove(run.id);
  EXPECT_FALSE(local().find_snapshot(snapshot));
  EXPECT_TRUE(local().find_snapshot(there.read().attempts.at(0).turns.at(0).snapshot));
}

TEST_F(Runner, ATurnIsContinuedWithTheEvalsSecrets) {
  eval("x", "true", "[environment]\nsecrets = ['TOKEN@http://127.0.0.1:9/']");
  EXPECT_THAT(shell("export TOKEN=a-real-token; sandfork continue "
                    "$(sandfork eval --json | jq -r .attempts[0].snapshots[0]) 'echo "
                    "\"[${TOKEN_URL:+set}]\"'")
                  .out,
              HasSubstr("[set]"));
}

TEST_F(Runner, EarlyExitSkipsWhatIsLeftOfAnEvalThatHasPassedAndKeepsTheRate) {
  experiment("sh", "attempts = 8\nearly_exit = true");
  for (int i = 0; i < 5; ++i)
    eval(std::to_string(i), i < 3 ? "echo solved" : "true", "[[check]]\nreply = 'solved'");
  const sandfork::Run run = run_evals(options());
  EXPECT_EQ(verdicts(run).at(0), "0 passed");
  EXPECT_EQ(verdicts(run).at(1), "0 skipped: an earlier attempt has passed");
  const ExperimentSummary summary = summarize(run).at(0);
  EXPECT_THAT((std::array{summary.passed, summary.failed, summary.skipped}),
              ElementsAre(3, 16, 21));
  EXPECT_NEAR(summary.pass_rate.value_or(0), 0.6, 1e-9);
}

TEST_F(Runner, RegradingUsesEditedChecksAndAsksTheJudgeOnlyWhatIsNew) {
  write("judge.toml",
        "[[reply]]\nwhen = '+hello'\nsay = '```json {\"score\": 0.75, \"reason\": \"Fair.\"}```'");
  experiment("sh", "judge.script = 'judge.toml'");
  const std::string judged = "[[check]]\njudge = 'Is it polite?'\ngate = false\n";
  eval("x", "echo hello > made", judged + "[[check]]\nrun = 'grep goodbye made'");
  const sandfork::Run first = run_evals(options());
  EXPECT_THAT(verdicts(first), ElementsAre("x failed: grep goodbye made: it exited with 1"));
  write("judge.toml", "[[reply]]\nstatus = 500");
  eval("x", "exit 9", judged + "[[check]]\nrun = 'grep hello made'");
  const sandfork::Run second = regrade_evals(first.id, options());
  EXPECT_THAT(verdicts(second), ElementsAre("x passed"));
  EXPECT_EQ(second.attempts[0].score, 0.75);
  const Runs runs(settings());
  EXPECT_EQ(runs.read(first.id).attempts[0].verdict, Verdict::failed);

  // The remaining run still has the snapshots.
  runs.remove(first.id);
  eval("x", "true", "[[check]]\nrun = 'true'\n[[check]]\njudge = 'Is it new?'");
  write("judge.toml", "[[reply]]\nsay = '{\"score\": 0, \"reason\": \"Old.\"}'");
  const Attempt third = regrade_evals(second.id, options()).attempts.at(0);
  EXPECT_EQ(third.checks.at(0).verdict, Verdict::passed);
  EXPECT_EQ(third.reason, "Is it new?: it scored 0.0; (scripted) Old.");
  EXPECT_EQ(third.earlier_verdict, Verdict::passed);
}

TEST_F(Runner, AnExportedRunOpensInAnotherStore) {
  experiment("sh", "attempts = 3");
  write("evals/x/workspace/gone/file", "x");
  write("evals/x/workspace/becomes-a-file/file", "x");
  eval("x",
       "rm -r gone becomes-a-file; echo 1 > becomes-a-file; mkdir -m 700 new; ln -s x new/link; "
       "sudo touch of-root",
       "[[turn]]\nprompt = 'rm new/link; echo 2 > second'\n[[check]]\nrun = 'false'");
  const sandfork::Run run = run_evals(options());
  Runs(settings()).export_to(run.id, project() / "run.tar");

  const TempDir elsewhere;
  const Provider laptop = local({elsewhere / "home"});
  const Runs there({.provider = laptop, .project = elsewhere.path()});
  shell("head -c 5M run.tar > cut.tar");
  EXPECT_FAILS(invalid_input, "cannot import", there.import_from(project() / "cut.tar"));
  EXPECT_FAILS(invalid_input, "cannot import", there.import_from(project() / "evals/x/eval.toml"));
  EXPECT_EQ(there.import_from(project() / "run.tar"), run.id);
  EXPECT_FAILS(conflict, "already", there.import_from(project() / "run.tar"));
  const std::string listing =
      "find . -printf '%p %M %u %l\\n' | sort; cat becomes-a-file; python3 -V";
  const Attempt copy = there.attempt(there.read().attempts.at(2));
  for (std::size_t turn = 0; turn < 2; ++turn) {
    EXPECT_EQ(output_of(create_sandbox({.provider = laptop, .from = copy.turns.at(turn).snapshot}),
                        listing),
              output_of(create_sandbox(
                            {.provider = local(), .from = run.attempts[2].turns[turn].snapshot}),
                        listing));
  }
  EXPECT_EQ(laptop.diff(copy.turns[1].snapshot, {.within = "/workspace"}).size(),
            local().diff(run.attempts[2].turns[1].snapshot, {.within = "/workspace"}).size());
  EXPECT_THAT(copy.patch, HasSubstr("+2"));
  EXPECT_EQ(Json::parse(copy.agent_setup())["agent"], "command");
  // The exported file holds the image only once.
  EXPECT_LT(fs::file_size(project() / "run.tar"), local().resolve_image("default").size);
  there.remove(run.id);
  EXPECT_THAT(laptop.list_snapshots(), IsEmpty());
  laptop.collect_garbage();
}

using RealRunner = EvalProject;

TEST_F(RealRunner, CodexIsAnsweredHeldToABudgetAndContinuesFromAnyTurn) {
  fs::remove(project() / "experiments/sh.toml");
  write("script.toml", R"([[reply]]
prompt = "First"
tool = "request_user_input"
input.questions = [{id = "q", header = "h", question = "Which?", options = [{label = "Red", description = "a"}, {label = "Blue", description = "b"}]}]
usage = {}
[[reply]]
when = "Second"
say = "Late."
usage = {}
[[reply]]
when = "my own colour"
say = "Early."
usage.input_tokens = 1000
)");
  write("asks.toml", "features.default_mode_request_user_input = true");
  write("guide.md", "Be brief.");
  write("experiments/codex.toml", R"(model = "gpt-5.5"
attempts = 3
budget = 3
prices = {input = 2000, output = 1}
agent = {kind = "codex", config_file = "asks.toml", skills = [{kind = "local", path = "guide.md"}]})");
  eval("asks", "First",
       "answers = ['my own colour']\n[[turn]]\nprompt = 'Second'\n[[check]]\nreply.equals = "
       "'Early.'\nturn = 1\n[[check]]\nmax_cost = 2.5");
  eval("unanswered", "First");
  EvalOptions one_at_a_time = options();
  one_at_a_time.parallel = 1;
  one_at_a_time.script = project() / "script.toml";
  const sandfork::Run run = run_evals(one_at_a_time);
  EXPECT_THAT(verdicts(run),
              ElementsAre("asks passed", "asks passed", "asks skipped: the budget is spent",
                          StartsWith("unanswered failed: the agent asked 'Which?'"),
                          StartsWith("unanswered skipped"), StartsWith("unanswered skipped")));
  const auto& turns = run.attempts[0].turns;
  EXPECT_THAT(shell("sandfork continue " + turns.at(1).snapshot + " Other").out,
              HasSubstr("Early."));
  EXPECT_THAT(shell("sandfork continue " + turns.at(2).snapshot + " Other").out,
              HasSubstr("Late."));
  write("guide.md", "Be long.");
  EXPECT_FAILS(invalid_input, "or extension", resume_evals(run.id, options()));
}

}  // namespace
}  // namespace sandfork::test
