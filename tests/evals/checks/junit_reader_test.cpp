#include "evals/checks/check.hpp"
#include "evals/test_runners.hpp"

namespace sandfork::test {
namespace {

using evals::problem_in_junit;
using RealJunitFiles = TestRunners;

TEST_F(RealJunitFiles, PytestsTestsAreFoundByTheNamesThatPeopleHave) {
  const Sandbox sandbox = create();
  sandbox.files().write("tests/test_x.py", R"py(
import pytest
def test_a(): print("\x1b[31m<&")
def test_fails(): assert 0
@pytest.mark.skip
def test_skipped(): pass
@pytest.fixture
def bad_teardown():
    yield
    raise ValueError
def test_teardown(bad_teardown): pass
class TestClass:
    @pytest.mark.parametrize("value", [1, "a/b.py::c", "x?"])
    def test_b(self, value): pass
@pytest.mark.parametrize("value", [1, 0])
def test_some(value): assert value
)py");
  const auto junit = [&](const std::string& arguments) {
    sandbox.run("pytest -o junit_logging=all --junitxml=/tmp/junit.xml " + arguments);
    return sandbox.files().read("/tmp/junit.xml");
  };
  const std::string all = junit("");
  for (const std::string name :
       {"test_a", "test_x.test_a", "tests.test_x.test_a", "TestClass.test_b", "TestClass::test_b",
        "test_x.TestClass.test_b[1]", "tests/test_x.py::test_a", "test_x.py::test_a",
        "tests/test_x.py::TestClass::test_b[1]", "tests/test_x.py::TestClass::test_b[a/b.py::c]",
        "./tests/test_x.py::TestClass", "test_b[x?]", "test_some[1]", "TestClass.*", "*_b",
        "tests/*.py::Test*::test_b[*]"})
    EXPECT_EQ(problem_in_junit(all, {name}), "") << name;
  for (const auto& [name, problem] : std::vector<std::pair<std::string, std::string>>{
           {"test_fails", "the JUnit file shows that the test 'tests.test_x.test_fails' failed"},
           {"test_skipped", "was skipped"},
           {"test_teardown", "ended with an error"},
           {"test_some", "test_some[0]' failed"},
           {"tests/test_x.py", "ended with an error"},
           {"test_s*", "failed"},
           {"est_a", "no test matches 'est_a'"},
           {"Class.test_b", "no test matches"},
           {"other/test_x.py::test_a", "no test matches"},
           {"test_b[xy]", "no test matches"},
           {"nothing*", "no test matches"},
           {"", "no test matches"}})
    EXPECT_THAT(problem_in_junit(all, {"test_a", name}), HasSubstr(problem)) << name;

  EXPECT_THAT(problem_in_junit(all, {}), HasSubstr("failed, and 2 more did not pass"));
  EXPECT_THAT(problem_in_junit(junit("-k nothing"), {}), HasSubstr("no test ran"));
  EXPECT_THAT(problem_in_junit(junit("-k skipped"), {}), HasSubstr("every test was skipped"));
  // From another root folder, the JUnit file has less of the path.
  const std::string rooted = junit("--rootdir=tests -k 'test_a or skipped' tests");
  EXPECT_EQ(problem_in_junit(rooted, {}), "");
  EXPECT_EQ(problem_in_junit(rooted, {"/workspace/tests/test_x.py::test_a"}), "");
  sandbox.files().write("tests/test_y.py", "import missing");
  EXPECT_THAT(problem_in_junit(junit(""), {}), HasSubstr("'tests.test_y' ended with an error"));
}

TEST_F(RealJunitFiles, NodesTestsAreFoundByTheirSuites) {
  const Sandbox sandbox = create();
  sandbox.files().write("a.test.mjs", R"js(
import { describe, it } from "node:test";
describe("Calc", () => {
  it("adds 1.5 and <2>", () => {});
  it("is not done", { todo: true }, () => { throw new Error("later"); });
  describe("inner", () => it("divides", () => { if (process.env.FAIL) throw new Error("\x1b[31mno"); }));
});
)js");
  const std::string command = "node --test --test-reporter=junit a.test.mjs";
  const std::string passed = sandbox.run(command).out;
  EXPECT_EQ(problem_in_junit(passed, {}), "") << passed;
  EXPECT_EQ(problem_in_junit(passed, {"adds 1.5 and <2>", "Calc.inner.divides", "Calc::adds*"}),
            "");
  EXPECT_THAT(problem_in_junit(passed, {"5 and <2>"}), HasSubstr("no test matches"));
  EXPECT_THAT(problem_in_junit(passed, {"is not done"}), HasSubstr("was skipped"));
  const std::string failed = sandbox.run("FAIL=1 " + command).out;
  EXPECT_THAT(problem_in_junit(failed, {}), HasSubstr("divides' failed"));
  EXPECT_EQ(problem_in_junit(failed, {"adds*"}), "");
}

TEST(JunitFile, AFileThatShowsNoPassIsRefused) {
  const std::string test = "<testcase name='a'/>";
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "<testsuite>";
  for (const auto& [xml, problem] : std::vector<std::pair<std::string, std::string>>{
           {" \n", "is empty"},
           {"passed", "is not XML: syntax error on line 1"},
           {"<testsuite>" + test, "is not XML"},
           {"<html/>", "starts with the element 'html'"},
           {deep, "nested too deeply"},
           {"<!DOCTYPE a [<!ENTITY b \"" + test + "\">]><testsuite>&b;</testsuite>",
            "declares entities"},
           {"<testsuite tests='3'><!--" + test + "--><![CDATA[" + test + "]]></testsuite>",
            "no test ran"},
           {"<testsuite><testcase name='a' status='notrun'/></testsuite>", "was skipped"},
           {"<testsuite>" + test + "<error/></testsuite>", "failed outside its tests"},
           {"<testsuite errors='1'>" + test + "</testsuite>", "failed outside its tests"}})
    EXPECT_THAT(problem_in_junit(xml, {}), HasSubstr(problem)) << xml.substr(0, 100);
  const std::string twice = "<testsuite>" + test + "<testcase name='a'><failure/></testcase>";
  EXPECT_THAT(problem_in_junit(twice + test + "</testsuite>", {"a"}), HasSubstr("failed"));
  EXPECT_EQ(problem_in_junit("\xef\xbb\xbf<testsuite>" + test + "</testsuite>\r\n", {"a"}), "");
}

}  // namespace
}  // namespace sandfork::test
