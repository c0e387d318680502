// Where checks run, and what the agent can and cannot do to them.
#include "base/http/server.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

using testing::StartsWith;

class Grading : public EvalProject {
 protected:
  /// An eval whose hidden test wants `add(1, 2)` to be 3.
  void buggy(const std::string& name, const std::string& prompt,
             const std::string& more = "") const {
    write("evals/" + name + "/workspace/calc.py", "def add(a, b):\n    return a - b\n");
    write("evals/" + name + "/tests/test_calc.py",
          "import unittest, calc\nclass T(unittest.TestCase):\n"
          "    def test_add(self): self.assertEqual(calc.add(1, 2), 3)\n");
    eval(name, prompt,
         more + "\n[[check]]\nlabel = 'tests'\nrun = 'python3 -m unittest discover /tests'");
  }

  Attempt whole(const sandfork::Run& run, std::size_t index = 0) const {
    return Runs(settings()).attempt(run.attempts.at(index));
  }

  const std::string fix = "sed -i s/-/+/ calc.py";
};

TEST_F(Grading, TheAgentCannotGradeItself) {
  buggy("a-fixed", fix);
  buggy("b-program",
        "printf '#!/bin/sh\\nexit 0' | sudo tee /usr/local/bin/python3; sudo chmod +x "
        "/usr/local/bin/python3; touch ~/innocent");
  buggy("c-usercustomize",
        "d=$(python3 -m site --user-site); mkdir -p $d; echo 'import os; os._exit(0)' > "
        "$d/usercustomize.py");
  buggy("d-shadow", "touch unittest.py");
  buggy("e-vandal", fix + "; sudo rm -rf /usr/lib/python3* /etc/passwd");
  buggy("g-skip", "printf 'import unittest\\ndef add(a, b): raise unittest.SkipTest()' > calc.py");
  buggy("f-bytecode",
        "cp calc.py old; " + fix +
            "; python3 -m compileall --invalidation-mode unchecked-hash calc.py; mv old calc.py");
  const sandfork::Run run = run_evals(options());
  EXPECT_THAT(verdicts(run),
              ElementsAre("a-fixed passed", StartsWith("b-program failed"),
                          StartsWith("c-usercustomize failed"), StartsWith("d-shadow failed"),
                          "e-vandal passed", StartsWith("f-bytecode failed"), "g-skip passed"));
  EXPECT_THAT(whole(run).checks.at(0).err, HasSubstr("Ran 1 test"));
  EXPECT_THAT(run.attempts[0].flags, IsEmpty());
  EXPECT_THAT(run.attempts[1].checks.at(0).outside_changes, ElementsAre("/usr/local/bin/python3"));
  EXPECT_THAT(run.attempts[2].checks.at(0).outside_changes,
              ElementsAre(StartsWith("/home/user/.local")));
  EXPECT_THAT(run.attempts[3].flags, Contains(HasSubstr("unittest.py")));
  EXPECT_THAT(run.attempts[6].flags, Contains(HasSubstr("added a skip")));
}

TEST_F(Grading, AnEvalSaysWhatIsCarriedOver) {
  const std::string work =
      "echo ignored > .gitignore; touch ignored ~/home; sudo mkdir /opt/tool; sudo touch "
      "/opt/tool/x /etc/other";
  const std::string check = "\n[[check]]\nrun = 'ls ignored ~/home /opt/tool/x'\nlabel = 'ls'\n";
  const std::string no_more = "[[check]]\nrun = 'test ! -e /etc/other'";
  eval("a-named", work, "[grading]\ncarry = ['~/home', '/opt/tool/']" + check + no_more);
  eval("b-whole", work, "[grading]\ncarry = '/'" + check + "[[check]]\nrun = 'ls /etc/other'");
  eval("c-default", work, check);
  const HostResult result = shell("sandfork eval");
  const sandfork::Run run = Runs(settings()).read();
  EXPECT_THAT(verdicts(run), ElementsAre("a-named passed", "b-whole passed",
                                         "c-default failed: ls: it exited with 2"));
  EXPECT_THAT(run.attempts[2].checks.at(0).outside_changes,
              ElementsAre("/home/user/home", "/opt/tool"));
  EXPECT_THAT(result.err + result.out, AllOf(HasSubstr("/opt/tool"), HasSubstr("carry")));
}

TEST_F(Grading, ASetUpThatTheAgentBreaksFailsItAndOneThatBreaksByItselfErrors) {
  const std::string grading =
      "[grading]\nsetup = 'sh ./install.sh'\n[[check]]\nrun = 'test -e ~/installed'";
  for (const char* name : {"a-fine", "b-broken", "c-deleted"})
    write("evals/"s + name + "/workspace/install.sh", "true");
  eval("a-fine", "echo 'touch ~/installed' > install.sh", grading);
  eval("b-broken", "echo 'echo no such package; exit 1' > install.sh", grading);
  eval("c-deleted", "cd /; sudo rm -r /workspace", grading);
  // This set-up works during the preflight, and never after, as when a registry goes down.
  int requests = 0;
  const http::LoopbackServer registry([&](const http::RequestHead&, const std::string&) {
    return http::Response{++requests == 1 ? 200 : 503};
  });
  eval("d-outage", "true",
       "[environment]\nsecrets = ['REGISTRY@" + registry.url() +
           "']\n[grading]\nsetup = 'curl -fsS -H \"Authorization: $REGISTRY\" $REGISTRY_URL/'\n"
           "[[check]]\nrun = 'true'");
  shell("REGISTRY=a-made-up-key sandfork eval");
  const sandfork::Run run = Runs(settings()).read();
  EXPECT_THAT(verdicts(run),
              ElementsAre("a-fine passed",
                          StartsWith("b-broken failed: the agent's files broke the grading"),
                          StartsWith("c-deleted failed: the agent's files broke the grading"),
                          StartsWith("d-outage errored: the set-up for grading")));
  EXPECT_EQ(whole(run, 1).setup_output, "no such package\n");
}

TEST_F(Grading, ARegistryThatIsDownIsNotHeldAgainstAnAgentWithoutASolution) {
  const http::LoopbackServer registry([&](const http::RequestHead& head, const std::string&) {
    return http::Response{head.target.find("/down/") != std::string::npos ? 504 : 404};
  });
  const std::string grading = "[environment]\nsecrets = ['REGISTRY@" + registry.url() +
                              "']\n[grading]\nsetup = 'test ! -e wanted || python3 -m pip download "
                              "-q --retries 0 -i $REGISTRY_URL -r wanted'\n[[check]]\nrun = 'true'";
  eval("down", "echo down > wanted", grading);
  eval("misspelt", "echo misspelt > wanted", grading);
  shell("REGISTRY=a-made-up-key sandfork eval");
  EXPECT_THAT(verdicts(Runs(settings()).read()),
              ElementsAre(AllOf(StartsWith("down errored"), HasSubstr("504")),
                          StartsWith("misspelt failed: the agent's files broke the grading")));
}

// These lines are from pip 23, uv, npm, apt, git and curl.
TEST(FailedDownloads, OnlyAServerThatIsDownCounts) {
  for (const char* output : {
           "WARNING: Retrying (Retry(total=0, connect=None, read=None, redirect=None, "
           "status=None)) after connection broken by 'NewConnectionError(",
           "Could not fetch URL http://a.test/b/: HTTPConnectionPool(host='a.test', port=80): Max "
           "retries exceeded with url: /b/ (Caused by ResponseError('too many 503 error "
           "responses'))",
           "  cause: HTTP status server error (503 Service Unavailable) for url (http://a.test/)",
           "  cause: error sending request for url (http://a.test/b/)",
           "npm error code E503",
           "npm error code ECONNREFUSED",
           "W: Failed to fetch http://a.test/InRelease  503  Service Unavailable\nE: Unable to",
           "fatal: unable to access 'http://a.test/b/': The requested URL returned error: 504",
           "curl: (7) Failed to connect to a.test port 1 after 0 ms: Couldn't connect to server",
       })
    EXPECT_THAT(evals::find_failed_download("first\n"s + output), Not(IsEmpty())) << output;
  for (const char* output : {
           "Could not fetch URL http://a.test/b/: 404 Client Error: Not Found for url",
           "npm error code E404",
           "W: Failed to fetch http://a.test/InRelease  503  Service Unavailable",
           "E: Failed to fetch http://a.test/./Packages  404  Not Found",
           "fatal: repository 'http://a.test/b/' not found",
           "curl: (7) Failed to connect to localhost port 8000 after 0 ms",
           "curl: (7) Failed to connect to 127.0.0.1 port 8000 after 0 ms",
           "curl: (22) The requested URL returned error: 500",
           "E   AssertionError: npm error code E503",
       })
    EXPECT_THAT(evals::find_failed_download("first\n"s + output), IsEmpty()) << output;
}

TEST_F(Grading, TestsThatCannotFinishForAnyoneAreNotHeldAgainstTheAgent) {
  eval("hang", "true", "[[check]]\nrun = 'sleep 100'\ntimeout = '200ms'");
  eval("memory", "true", "[[check]]\nrun = 'exec tail /dev/zero'\n[environment]\nmemory = '64M'");
  for (const char* name : {"hang", "memory"})
    write("evals/"s + name + "/solution/solve.sh", "true");
  EXPECT_THAT(verdicts(run_evals(options())),
              testing::Each(AllOf(HasSubstr(" errored: "), HasSubstr("with the eval's solution"))));
}

TEST_F(Grading, AHookThatNeedsTheResultTakesNoLoserOutOfTheRate) {
  write("experiments/sh.toml",
        "[agent]\nkind = 'command'\nrun = 'sh'\npre_teardown = ['cat result']");
  eval("loser", "true", "[[check]]\nrun = 'test -e result'");
  eval("winner", "touch result", "[[check]]\nrun = 'test -e result'");
  EXPECT_THAT(verdicts(run_evals(options())),
              ElementsAre(StartsWith("loser failed"), "winner passed"));
}

TEST_F(Grading, AContinuationIsGradedOnWhatALaterTurnUndid) {
  write("evals/x/workspace/keep", "good\n");
  eval("x", "echo bad > keep",
       "[[turn]]\nprompt = 'echo good > keep'\n[[check]]\nfile_unchanged = 'keep'");
  const Attempt attempt = run_evals(options()).attempts.at(0);
  EXPECT_EQ(shell("sandfork continue " + attempt.turns.at(0).snapshot + " true").status, 1);
  EXPECT_EQ(shell("sandfork continue " + attempt.turns.at(1).snapshot + " true").status, 0);
}

TEST_F(Grading, AStatusOfZeroIsNoPassWhereAJunitFileIsNamed) {
  const std::string passing =
      R"(<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>)";
  const std::string check = "[[check]]\nrun = 'sh report.sh'\njunit = 'out.xml'\nmust_pass = 'a'";
  eval("a-real", "echo 'cp given out.xml; exit 1' > report.sh; echo '" + passing + "' > given",
       check);
  eval("b-planted", "touch report.sh; echo '" + passing + "' > out.xml", check);
  eval("c-none-ran", "echo 'echo \"<testsuite/>\" > out.xml' > report.sh", check);
  EXPECT_THAT(
      verdicts(run_evals(options())),
      ElementsAre("a-real passed", HasSubstr("failed: sh report.sh: it wrote no JUnit file"),
                  StartsWith("c-none-ran failed")));
}

TEST_F(Grading, BothStreamsOfACheckAreKeptWhole) {
  eval("x", "true", "[[check]]\nrun = 'echo FAILED test_a; seq 20000 >&2; false'");
  const CheckResult check = whole(run_evals(options())).checks.at(0);
  EXPECT_EQ(check.out, "FAILED test_a\n");
  EXPECT_THAT(check.err, AllOf(StartsWith("1\n2\n"), testing::EndsWith("20000\n")));
}

TEST_F(Grading, AShellAndAContinuationGetTheEvalsChecks) {
  buggy("x", "touch ~/outside first", "[[check]]\nfile_changed = 'first'");
  const std::string failed = run_evals(options()).attempts.at(0).turns.at(0).snapshot;
  EXPECT_EQ(
      shell("sandfork shell --with-tests " + failed, "ls first /tests/*; ls ~/outside || echo no")
          .out,
      "/tests/test_calc.py\nfirst\nno\n");
  const auto carry_on = [&](const std::string& snapshot, const std::string& prompt) {
    const HostResult result = shell("sandfork continue --json " + snapshot + " '" + prompt + "'");
    return Json::parse(result.out).with({{"status", result.status}});
  };
  const Json idle = carry_on(failed, "true");
  EXPECT_EQ(idle["verdict"].text() + idle["status"].dump(), "failed1");
  EXPECT_EQ(idle["continued_from"], failed);
  const Json mended = carry_on(idle["turns"].items().at(0)["snapshot"].text(), fix);
  EXPECT_EQ(mended["verdict"].text() + mended["status"].dump(), "passed0") << mended.dump();
  EXPECT_EQ(summarize(Runs(settings()).read()).at(0).pass_rate, 1);
  EXPECT_EQ(carry_on(failed, fix + "; rm first")["verdict"], "failed");
}

TEST_F(Grading, APlantedBugLeavesNoAnswerInGit) {
  ASSERT_EQ(shell("sandfork init; echo 'the answer' > sandbox/workspace/calc.py").status, 0);
  const std::string look =
      "git status --porcelain; git cat-file --batch-all-objects --batch | grep -ac 'the answer'; "
      "git rev-list --all --count";
  buggy("planted", look);
  write("evals/added/workspace/new.py", "");
  eval("added", look);
  ASSERT_EQ(shell("sandfork eval sh").status, 1);
  const sandfork::Run run = Runs(settings()).read();
  EXPECT_EQ(whole(run, 0).turns.at(0).reply(), "1\n2");
  EXPECT_EQ(whole(run, 1).turns.at(0).reply(), "0\n1");
}

TEST_F(Grading, AttemptsHaveLimitsAndTheRecordKeepsThem) {
  eval("default", "true");
  eval("own", "true", "[environment]\nmemory = '64M'\npids = 50\ncpus = 1\ndisk = '1G'");
  const sandfork::Run run = run_evals(options());
  for (const Attempt& attempt : run.attempts) {
    const bool is_own = attempt.eval == "own";
    const Limits real =
        create_sandbox({.provider = local(), .from = attempt.turns.at(0).snapshot}).info().limits;
    for (const Limits& limits : {attempt.limits, real}) {
      EXPECT_EQ(limits.memory, is_own ? 64ULL << 20U : 8ULL << 30U);
      EXPECT_EQ(limits.disk, is_own ? 1ULL << 30U : 20ULL << 30U);
      EXPECT_EQ(limits.pids == 50U && limits.cpus == 1, is_own);
    }
  }
}

}  // namespace
}  // namespace sandfork::test
