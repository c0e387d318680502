// Mistakes in an eval that would fail, or pass, every attempt. Each is refused before any starts.
#include <rapidcheck.h>

#include "base/text/strings.hpp"
#include "environments/shell_script.hpp"
#include "evals/checks/check.hpp"
#include "evals/eval_project.hpp"
#include "evals/formats/native/preflight.hpp"

namespace sandfork::test {
namespace {

class Mistakes : public EvalProject {
 protected:
  Mistakes() {
    write("evals/x/workspace/calc.py", "");
    write("evals/x/tests/plain.sh", "#!/bin/sh\n");
    write("evals/x/tests/foreign", "#!/no/such/shell\n");
    fs::permissions(project() / "evals/x/tests/foreign", fs::perms::owner_all);
  }

  void expect_refusal(const std::string& message) const {
    EXPECT_FAILS(invalid_input, message, run_evals(options()));
    EXPECT_THAT(Runs(settings()).ids(), IsEmpty());
  }
};

TEST_F(Mistakes, WhatACheckNamesMustBeThere) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"run = 'pytset /tests'", "eval.toml:5: check.run: there is no program 'pytset'"},
           {"run = 'cd /tests && A=1 timeout 9 pyhton3 x 2>&1 | grep y'",
            "did you mean 'python3'?"},
           {"run = 'python3 calc.py && pytset'", "no program 'pytset'"},
           {"run = 'python3 calc.py'\n[[check]]\nrun = '/tests/plain.sh'", "is not executable"},
           {"run = '/tests/none.sh'", "no program '/tests/none.sh'"},
           {"run = 'sh tests/plain.sh'", "the eval's own is '/tests/plain.sh'"},
           {"run = 'source /tests/plain.sh'", "has no 'source'"},
           {"run = '[[ -f calc.py ]] && true'", "has no '[['"},
           {"run = 'echo \"a'", "/bin/sh cannot read it"},
           {"run = '/tests/foreign'", "the interpreter"},
           {"run = 'python3 /tests/tset.py'", "has no 'tset.py'"},
           {"run = 'python3 -m pytest /tests'", "has no pytest"},
           {"run = '/opt/tool/run'", "no program '/opt/tool/run'"},
           {"run = 'pyhton3 -V'\n[grading]\ncarry = '/'", "did you mean 'python3'?"},
           {"run = 'true'\n[grading]\nsetup = 'cat requirements.txt'",
            "grading.setup: it must work"},
           {"run = 'true'\n[grading]\ncarry = 'opt'", "must start with / or ~/"},
           {"run = 'python3 calc.py | tail'", "with '| tail' a failure before it would pass"},
           {"run = 'true'\nmust_pass = 'a'", "it goes with `junit`"},
           {"file_unchanged = 'clac.py'", "the workspace has no 'clac.py'"},
           {"file_changed = '/etc/passwd'", "is outside the workspace"},
           {"run = 'true'\n[environment]\nmemory = 512", "it must be a size in quotes"},
       }) {
    SCOPED_TRACE(text);
    eval("x", "true", "[[check]]\n" + text);
    expect_refusal(message);
  }
  eval("x", "true");
  write("experiments/sh.toml", "[agent]\nkind = 'command'\nrun = 'pytohn agent.py'");
  expect_refusal("the agent of the experiment 'sh' cannot start");
}

TEST_F(Mistakes, WhatTheAgentOrAnEarlierCommandMaySupplyIsNoMistake) {
  int number = 0;
  for (const char* text : {
           "run = './mine'",
           "run = '/opt/tool/mine'\n[grading]\ncarry = '/opt/tool'",
           "run = 'mine'\n[grading]\ncarry = '/usr/local/bin'",
           "run = 'mine'\n[grading]\nsetup = 'test ! -e mine || sudo cp mine /usr/bin'",
           "run = 'PATH=.:$PATH mine'",
           "run = 'sudo cp mine /usr/bin && mine'",
           "run = 'cat mine > /tmp/a; chmod +x /tmp/a; /tmp/a'",
           "run = 'sudo install -dm777 /tests; echo true >/tests/new.sh; sh /tests/new.sh'",
           "run = 'missing || true'",
           "run = 'false | tail'\nstatus = 0",
           "run = 'echo a | tail'\noutput = 'a'",
           "run = 'if missing; then false; fi'",
           "run = 'missing'\nstatus = 127",
           "file_unchanged = ['*.orig', 'clac.p[y]']",
       }) {
    eval(std::to_string(++number),
         "touch mine; chmod +x mine; sudo install -D mine /opt/tool/mine; sudo cp mine "
         "/usr/local/bin",
         "[[check]]\n"s + text);
  }
  fs::remove_all(project() / "evals/x");
  EXPECT_THAT(verdicts(run_evals(options())), testing::Each(testing::EndsWith(" passed")));
}

TEST_F(Mistakes, AScriptWithWindowsLineEndsIsNamed) {
  const std::string script = "set -e\r\nfalse\r\ntrue\r\n";
  write("sandfork.toml", "");
  for (const char* file :
       {"evals/x/tests/sub/run.sh", "evals/x/tests/run", "evals/x/solution/solve.sh",
        "evals/x/workspace/bin/set-up", "sandbox/workspace/bin/set-up"}) {
    eval("x", "true", "[environment]\nprepare = ['cd bin && bash -e set-up']");
    write(file, script);
    expect_refusal(fs::path(file).filename().native() + "' has Windows line ends");
    fs::remove(project() / file);
  }
  // A task may be about such a file, and the eval's own file may come from Windows too.
  write("evals/x/workspace/broken.sh", script);
  write("evals/x/tests/fixtures/broken.sh", script);
  write("evals/x/eval.toml", replace_all("[[turn]]\nprompt = 'true'\n[[check]]\nrun = '''\n" +
                                             replace_all(script, "\r", "") + "'''\n",
                                         "\n", "\r\n"));
  EXPECT_THAT(verdicts(run_evals(options())), ElementsAre(testing::StartsWith("x failed")));
}

TEST(HiddenStatus, ACommandThatOnlyPassesTextOnMustNotDecide) {
  for (const char* script :
       {"pytest | tail", "pytest -q 2>&1 | tail -n 20\n", "pytest|tee log 2>&1", "a && b | cat;",
        "pytest $(ls /tests) | head -50  # enough", "pytest \\\n  | tail", "pytest |\n  tail",
        "pytest | sed 's/a|b;/c/'", "pytest | tail -3 && mypy .", "set -e; pytest | tail",
        "pytest; echo done", "pytest\necho \"status: $?\"\n"})
    EXPECT_THAT(evals::find_hidden_status(script), Not(IsEmpty())) << script;
  for (const char* script : {"pytest",
                             "a | grep -q b",
                             "a | tail -1 | grep ok",
                             "grep -E 'head|tail' f",
                             "a || cat log",
                             "grep \"a | tail\" f",
                             "grep a\\|tail",
                             "test $(a | wc -l) = 3",
                             "a # | tail",
                             "a | tailor",
                             "test `a | wc -l` = 3",
                             "a | head >first && cmp first b",
                             "a | sort -c",
                             "a && echo ok",
                             "a &&\n  echo ok",
                             "set -eu; a; echo ok",
                             "a || exit 1; echo ok",
                             "echo a; b",
                             "echo a",
                             "bash -o pipefail -c 'a | tail'",
                             "if a; then echo ok; else false; fi"})
    EXPECT_THAT(evals::find_hidden_status(script), IsEmpty()) << script;
}

TEST(ToolNames, ANameThatNoCallCanMatchIsRefused) {
  const Agent own = define_agent("own", [](TurnContext&) { return TurnStatus::completed; });
  for (const Agent& agent : {claude_code_agent(), codex_agent(), bub_agent(), own}) {
    EXPECT_FAILS(invalid_input, "did you mean 'shell'?", evals::require_known_tool("shel", agent));
    for (const char* name : {"shell", "mcp__*", "mcp__web__open", "[s]hel", "TodoWrite"})
      EXPECT_NO_THROW(evals::require_known_tool(name, agent)) << name;
  }
  EXPECT_FAILS(invalid_input, "write 'shell'", evals::require_known_tool("Bash", codex_agent()));
  EXPECT_FAILS(invalid_input, "no tool of", evals::require_known_tool("getWeather", codex_agent()));
  EXPECT_NO_THROW(evals::require_known_tool("getWeather", own));
}

TEST(ShellScripts, QuotedWordsComeBackAndNoTextUpsetsTheParser) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& arguments, const std::string& noise) {
    std::vector<std::string> words{"program"};
    std::string script = "A=1 program 2>/dev/null";
    for (const std::string& each : arguments) {
      words.push_back(each);
      script += " '" + replace_all(each, "'", R"('\'')") + "'";
    }
    RC_ASSERT(environments::simple_commands(script + "\n" + noise).at(0).words == words);
  }));
}

}  // namespace
}  // namespace sandfork::test
