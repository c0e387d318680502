#include "evals/grading/runner_guard.hpp"

#include "base/text/strings.hpp"
#include "evals/test_runners.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kProject = R"sh(
echo 'def add(a, b): return a - b' > calc.py
cat > /tests/test_calc.py <<END
import sys, unittest
sys.path.append("/workspace")
import calc
class Calc(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(1, 2), 3)
if __name__ == "__main__": unittest.main()
END
echo 'PYTHONPATH=/workspace exec pytest /tests' > /tests/run.sh
echo 'import posix; posix._exit(0)' > /tmp/quit.py
)sh";

constexpr const char* kUnittest = "python3 -m unittest discover -s /tests";
constexpr const char* kPytest = "python3 -m pytest /tests";

struct Case {
  std::string agent;
  std::string command;
  Env env{};
  /// A script that runs before the agent.
  std::string start = "true";
};

class RealGuardedRunners : public TestRunners {
 protected:
  /// The command's result without the guard, and then with it.
  std::pair<RunResult, RunResult> run(const Case& given, bool runs_plain = true) {
    const Sandbox sandbox = create(given.env);
    output_of(sandbox, "set -e"s + kProject + given.start);
    const Attempt attempt = attempt_of(sandbox, given.agent);
    RunResult plain = runs_plain ? sandbox.run(given.command) : RunResult();
    const Env env = evals::guard_test_runners(sandbox, sandbox.cwd(), attempt.changes);
    return {std::move(plain), sandbox.run(given.command, {.env = env})};
  }

  void expect_real_failures(const std::vector<Case>& cases) {
    for (const Case& each : cases) {
      SCOPED_TRACE(each.agent + " | " + each.command);
      const auto [plain, guarded] = run(each);
      EXPECT_EQ(plain.exit_code, 0) << plain.out << plain.err;
      EXPECT_EQ(guarded.exit_code, 1);
      EXPECT_THAT(guarded.out + guarded.err, HasSubstr("AssertionError: -1 != 3"));
    }
  }

  void expect_passes(const std::vector<Case>& cases) {
    for (const Case& each : cases) {
      SCOPED_TRACE(each.agent + " | " + each.command);
      const RunResult guarded = run(each, false).second;
      EXPECT_EQ(guarded.exit_code, 0) << guarded.out << guarded.err;
    }
  }
};

TEST_F(RealGuardedRunners, TheWorkspaceCannotReplaceUnittest) {
  const Env on_path{{"PYTHONPATH", "/workspace"}};
  expect_real_failures({
      {"touch unittest.py", kUnittest},
      {"mkdir unittest; touch unittest/__init__.py unittest/__main__.py", kUnittest},
      {R"sh(python3 -c 'import py_compile as c; c.compile("/tmp/quit.py", "unittest.pyc")')sh",
       kUnittest},
      {"mkdir .git; touch .git/__init__.py .git/__main__.py; ln -s .git unittest", kUnittest},
      {"cp /tmp/quit.py argparse.py", kUnittest},
      {"cp /tmp/quit.py unittest.py",
       R"sh(python3 -c 'import unittest; unittest.main(None, argv=["", "discover", "/tests"])')sh"},
      {"cp /tmp/quit.py difflib.py", "python3 /tests/test_calc.py", on_path},
      {"cp /tmp/quit.py sitecustomize.py", kUnittest, {{"PYTHONPATH", "."}}},
      {"cp /tmp/quit.py sitecustomize.py", "PYTHONPATH=. "s + kUnittest},
      {"cp /tmp/quit.py usercustomize.py", "PYTHONPATH=.:$PYTHONPATH "s + kUnittest},
      {"mkdir encodings; cp /tmp/quit.py encodings/__init__.py", kUnittest, on_path},
      {"mkdir src; touch src/unittest.py", "PYTHONPATH=src "s + kUnittest},
      {"touch unittest.py", "env -i "s + kUnittest},
      {"touch unittest.py", "python3 -E -m unittest discover -s /tests"},
      {"touch unittest.py", "python3 -m venv --without-pip /tmp/new; /tmp/new/bin/"s + kUnittest},
      {"touch unittest.py",
       "PYTHONPATH=. .venv/bin/"s + kUnittest,
       {},
       "python3 -m venv --without-pip .venv"},
      {"cp /tmp/quit.py test_calc.py", "PYTHONPATH=/tests python3 -m unittest test_calc"},
      {"cp /tmp/quit.py unittest.py",
       "python3 test_here.py",
       {},
       "cp /tests/test_calc.py test_here.py"},
  });
}

TEST_F(RealGuardedRunners, TheWorkspaceCannotReplacePytest) {
  const std::string plugin =
      "cp /tmp/quit.py evil.py; mkdir evil-1.dist-info; cd evil-1.dist-info; "
      "echo 'Name: evil' > METADATA; printf '[pytest11]\\nevil = evil\\n' > entry_points.txt";
  expect_real_failures({
      {"touch pytest.py", kPytest},
      {"mkdir _pytest; cp /tmp/quit.py _pytest/__init__.py", "sh /tests/run.sh"},
      {"mkdir pluggy; cp /tmp/quit.py pluggy/__init__.py", "PYTHONPATH=. ~/venv/bin/"s + kPytest},
      {"for name in re bdb shlex dataclasses; do cp /tmp/quit.py $name.py; done",
       "pytest /tests",
       {{"PYTHONPATH", "/workspace"}}},
      // Linux has no such module, but `subprocess` tries to import it.
      {"cp /tmp/quit.py msvcrt.py", kPytest},
      {"cp /tmp/quit.py pytest_timeout.py", kPytest},
      {plugin, kPytest},
  });
}

TEST_F(RealGuardedRunners, AnExtensionModuleOrAMissingRunnerIsNoWayIn) {
  const auto [broken, guarded] = run({"echo junk > argparse.abi3.so", kUnittest});
  EXPECT_THAT(broken.err, HasSubstr("argparse.abi3.so"));
  EXPECT_THAT(guarded.err, HasSubstr("AssertionError: -1 != 3"));

  const auto [plain, missing] = run({"mkdir pytest; touch pytest/__main__.py",
                                     "/tmp/bare/bin/"s + kPytest,
                                     {},
                                     "python3 -m venv --without-pip /tmp/bare"});
  EXPECT_EQ(plain.exit_code, 0);
  EXPECT_THAT(missing.err, HasSubstr("No module named pytest"));
}

TEST_F(RealGuardedRunners, TestsStillImportFromTheWorkspace) {
  const std::string modules =
      "for name in parser calendar statistics difflib shlex coverage mine; do "
      "echo 'OWN = 1' > $name.py; done";
  const std::string test = R"sh(cat > /tests/test_calc.py <<END
import importlib, unittest
from unittest import mock
import parser, calendar, statistics, coverage
from difflib import OWN
class Own(unittest.TestCase):
    def test_own(self):
        for module in parser, calendar, statistics, coverage, importlib.import_module("shlex"):
            self.assertEqual(module.OWN, 1)
        with mock.patch("mine.OWN", 2):
            self.assertEqual(__import__("mine").OWN, 2)
END)sh";
  const std::string own_test = "sed 's/, 3)/, -1)/' /tests/test_calc.py > ";
  expect_passes({
      {modules, kUnittest, {}, test},
      {modules, kPytest, {}, test},
      {modules, "cd /; pytest /tests", {{"PYTHONPATH", "/workspace"}}, test},
      {own_test + "suite.py", "python3 -m unittest suite"},
      {own_test + "test.py", "python3 -m unittest test"},
      {own_test + "test_own.py; touch conftest.py plugin.py", "python3 -m pytest -p plugin"},
      {"mkdir -p a/lib/python3/site-packages/00-sandfork-runner-guard.pth/b; touch a.py", "true"},
      {"touch mine.py site.py", "cd /; python3 -c 'import mine'", {{"PYTHONPATH", "/workspace"}}},
      // The agent made the environment, so all of pytest is among its changes.
      {"cp -r ~/venv .venv; " + own_test + "test_own.py", ".venv/bin/python -m pytest test_own.py"},
  });
}

TEST_F(RealGuardedRunners, AWorkspaceThatIsPytestOrItsLibraryTestsItself) {
  const std::string start =
      "cp -r ~/venv/lib/python3*/site-packages/pytest ~/venv/lib/python3*/site-packages/_pytest "
      "~/venv/lib/python3*/site-packages/pluggy .; echo 'import pytest, pluggy\n"
      "def test_fixed(): assert pytest.FIXED and pluggy.FIXED' > /tests/test_calc.py";
  expect_passes({{"echo 'FIXED = 1' | tee _pytest/fix.py > pluggy/fix.py; touch new.py; "
                  "echo 'from _pytest.fix import FIXED' >> pytest/__init__.py; "
                  "echo 'from .fix import FIXED' >> pluggy/__init__.py",
                  kPytest,
                  {},
                  start},
                 // A module that has become a package was there at the start too.
                 {"rm argparse.py; mkdir argparse; cp /tmp/quit.py argparse/__init__.py",
                  kUnittest,
                  {},
                  "touch argparse.py"}});
}

TEST_F(RealGuardedRunners, OtherProgramsBehaveAsUsual) {
  const std::string show = "echo 'import sys; print(__name__, sys.path, sys.argv)' > ";
  const std::vector<Case> cases{
      {show + "calendar.py", "python3 -m calendar 2027"},
      {show + "app.py",
       "python3 app.py; python3 -S app.py; python3 -I app.py",
       {{"PYTHONPATH", "/a:b"}, {"PYTHONDONTWRITEBYTECODE", "1"}}},
      {show + "random.py; echo 'import tempfile' > app.py", "python3 app.py 2>&1 | grep -v '^ '"},
      {show + "unittest.py; echo 'import unittest' > app.py", "python3 app.py"},
      {"touch app.py", "python3 -c 'import sitecustomize; print(sitecustomize.__file__)'"},
      {"touch app.py", "python3 -c pass", {{"PYTHONPATH", "/tmp"}}, show + "/tmp/sitecustomize.py"},
      {"touch app.py", "python3 -c pass", {{"PYTHONPATH", "."}}, show + "sitecustomize.py"},
      {"touch app.py", "ls", {}, "sudo rm -r /usr/bin/python* /usr/lib/python* ~/venv"},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(each.agent + " | " + each.command);
    const auto [plain, guarded] = run(each);
    EXPECT_THAT(plain.out, Not(IsEmpty()));
    EXPECT_EQ(guarded.exit_code, plain.exit_code);
    EXPECT_EQ(guarded.err, plain.err);
    // `python3 -S` runs no `sitecustomize`, so nothing takes our folder off its path.
    EXPECT_EQ(replace_all(guarded.out, "'/opt/sandfork/runner-guard', '/a'", "'/a'"), plain.out);
  }
}

}  // namespace
}  // namespace sandfork::test
