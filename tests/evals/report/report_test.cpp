#include "evals/report/report.hpp"

#include <fmt/format.h>
#include <rapidcheck.h>

#include "agents/core/events.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/eval_project.hpp"
#include "evals/grading/patch_parser.hpp"
#include "evals/results/run_json.hpp"

namespace sandfork::test {
namespace {

std::string numbered(const std::string& start, std::size_t count) {
  std::string text;
  for (std::size_t i = 1; i <= count; ++i) text += fmt::format("{} {}\n", start, i);
  return text;
}

/// A patch that starts with a lock file, and has every form of name that records may hold.
std::string awkward_patch() {
  return "diff --git a/package-lock.json b/package-lock.json\nnew file mode 100644\n"
         "--- /dev/null\n+++ b/package-lock.json\n@@ -0,0 +1,9000 @@\n" +
         numbered("+  \"a locked dependency with a long enough name\":", 9000) +
         R"(diff --git a/src.py b/src.py
--- a/src.py
+++ b/src.py
@@ -1,2 +1,2 @@
--- comment
+++ counter
 diff --git a/context b/context
diff --git "a/\346\227\245\346\234\254\350\252\236\040old.txt" "b/\346\227\245\346\234\254\350\252\236\040old.txt"
deleted file mode 100644
diff --git a/日本語 new.png b/日本語 new.png
index 1234567..89abcde 100644
GIT binary patch
literal 3
KcmZQzWC8#H2LJ>B

diff --git "a/tab\t\"x\"" "b/tab\t\"x\""
old mode 100644
new mode 100755
)";
}

/// This attempt has every field that a reader should be shown, and too much of each text.
Attempt awkward_attempt() {
  Attempt attempt{.experiment = "new",
                  .eval = "awkward",
                  .agent = "command",
                  .verdict = Verdict::failed,
                  .reason = "pytest: it exited with 1",
                  .patch = awkward_patch(),
                  .checks = {{.label = "pytest",
                              .verdict = Verdict::failed,
                              .reason = "it exited with 1",
                              .out = numbered("ok", 40) + "\x1b[31mFAILED\x1b[0m test_a\n" +
                                     numbered("ok again", 40) + "1 failed\n",
                              .err = numbered("warning", 80),
                              .outside_changes = {"/usr/lib/python3/yaml"}},
                             {.label = "lint", .verdict = Verdict::passed, .out = "lint is clean"}},
                  .ended_by = Ending::memory,
                  .limits = {.memory = std::uint64_t{4} << 30U},
                  .left_out_of_patch = "The patch leaves out 11000 ignored files.",
                  .judge_usage = {.cost_usd = 0.25},
                  .retried = {"the API answered 529"},
                  .retried_usage = {.cost_usd = 0.5},
                  .earlier_verdict = Verdict::passed};
  Turn turn{.status = TurnStatus::failed,
            .usage = {.cost_usd = 1},
            .ended_by = Ending::memory,
            .err = "Traceback (most recent call last):\n  File \"agent.py\"\nMemoryError\n"};
  for (int i = 1; i <= 60; ++i) {
    const std::string id = std::to_string(i);
    turn.events.push_back(agents::tool_call(id, "Bash", Json::object({{"command", "step " + id}})));
    turn.events.push_back({.type = Event::Type::operation_finished,
                           .text = numbered("some output", 500) + "summary of " + id,
                           .id = id});
  }
  turn.events.push_back({Event::Type::message, numbered("chatter", 5000) + "The answer is 42."});
  attempt.turns.push_back({turn, "snap-abc", "", attempt.patch});
  return attempt;
}

class Report : public EvalProject {
 protected:
  std::string record(std::vector<Attempt> attempts, std::size_t missing = 0) const {
    const std::string id = evals::start_run(project(), {{"planned", attempts.size() + missing}});
    for (Attempt& attempt : attempts) {
      attempt.run = id;
      evals::write_attempt(project(), attempt);
    }
    return id;
  }

  /// Runs a scenario of browser.py on the latest run, as a file and as it is served.
  HostResult browse(const std::string& scenario) const {
    return shell(
        fmt::format("sandfork view --out page.html; sandfork view > url & trap 'kill $!' EXIT;"
                    "until test -s url; do sleep 0.01; done;"
                    "/usr/bin/python3 {} {} file://$PWD/page.html \"$(cat url)?from=mail\";"
                    "test $(curl -so /dev/null -w '%{{http_code}}' $(cut -d/ -f3 url)) = 404;"
                    "test $(curl -so /dev/null -w '%{{http_code}}' $(cat url)attempts/2e2e) = 404",
                    built_program("browser.py"), scenario));
  }
};

TEST_F(Report, WorksInChromiumFromAFileAndFromTheServer) {
  experiment("other");
  eval("good", "true", "[[check]]\nrun = 'true'");
  eval("bad", R"(echo '</script><img src=x onerror=window.broken=1>' | tee made
curl -so /dev/null $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT -H Content-Type:application/json -d '{"resourceSpans": [{"scopeSpans": [{"spans": [
  {"spanId": "1", "name": "outer", "startTimeUnixNano": 1000000, "endTimeUnixNano": 9000000},
  {"spanId": "2", "parentSpanId": "1", "name": "inner", "startTimeUnixNano": 2000000, "endTimeUnixNano": 3000000}]}]}]}')",
       "[[check]]\nrun = 'cat made; false'");
  shell("sandfork eval --baseline sh --fail-under 0");
  const HostResult result = browse("navigation");
  EXPECT_EQ(result.status, 0) << result.err;
}

TEST_F(Report, ShowsWhatExplainsAnAttemptWithinABoundedPage) {
  const std::string source =
      record({{.experiment = "old", .eval = "prompt", .verdict = Verdict::passed}});
  std::vector<Attempt> attempts{awkward_attempt()};
  attempts[0].continued_from = "snap-source";
  attempts[0].continued_attempt = source + "/old/prompt/1";
  attempts.push_back({.experiment = "new",
                      .eval = "unprepared",
                      .reason = "prepare exited with 1",
                      .setup_output = "No module named no_such_module"});
  attempts.push_back({.experiment = "unchecked", .eval = "any", .verdict = Verdict::ungraded});
  for (std::size_t number = 1; number <= 201; ++number)
    attempts.push_back(
        {.experiment = "nearly",
         .eval = "many",
         .number = number,
         .verdict = number == 1 ? Verdict::failed : Verdict::passed,
         .flags = std::vector<std::string>(number == 2 ? 1 : 0, "it added conftest.py")});
  record(attempts, 2);
  const HostResult result = browse("details");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(shell("sandfork runs ls --json | jq -c 'map([.passed, .ungraded, .left_out])'").out,
            "[[0,1,1],[200,1,4]]\n");
}

TEST_F(Report, JunitAndJsonSayWhatWasLeftOutAndWhyAnAttemptFailed) {
  record({awkward_attempt(),
          {.experiment = "new", .eval = "other", .setup_output = "No module named x"},
          {.experiment = "new", .eval = "unchecked", .verdict = Verdict::ungraded},
          {.experiment = "new",
           .eval = "slow",
           .verdict = Verdict::passed,
           .ended_by = Ending::time,
           .flags = {"it added conftest.py"}}},
         1);
  const Runs runs(settings());
  const sandfork::Run run = runs.with_output(runs.read());
  write("junit.xml", junit_xml(run));
  write("read.py", R"(import xml.etree.ElementTree as tree
for suite in tree.parse("junit.xml").getroot():
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert int(suite.get("skipped")) == len(suite.findall("testcase/skipped"))
    for each in suite.iter():
        print(each.tag, *each.attrib.values(), each.text))");
  const HostResult junit = shell("python3 read.py");
  EXPECT_EQ(junit.status, 0) << junit.err;
  for (const char* part :
       {"property pass_rate 50%", "property left_out 3", "property ended_by.time 1",
        "property flag it added conftest.py", "property cost_usd 1.75", "skipped not graded",
        "test_a", "lint is clean", "No module named x", "MemoryError", "its limit was 4 GiB",
        "carry = [\"/usr/lib/python3/yaml\"]", "sandfork shell --with-tests snap-abc",
        "changed from passed to failed", "lacks 1 of its 5 planned attempts"})
    EXPECT_THAT(junit.out, HasSubstr(part));

  const Json json = evals::to_json(run);
  const Json summary = json["experiments"].items().at(0);
  EXPECT_EQ(summary["left_out"].dump() + summary["endings"].dump() +
                summary["flagged_passes"].dump() + " " + summary["usage"]["cost_usd"].dump(),
            R"(3{"memory":1,"time":1}1 1.75)");
  EXPECT_TRUE(json["attempts"].items().at(0)["checks"].mentions("test_a"));
}

TEST_F(Report, TheTerminalShowsWhatTheRateLeavesOut) {
  experiment("sh", "attempts = 3\nearly_exit = true");
  eval("good", "true", "[[check]]\nrun = 'true'");
  eval("bad", "true", "[[check]]\nrun = 'false'");
  const HostResult result = shell("sandfork eval --fail-under 50%");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, AllOf(testing::ContainsRegex("sh +1/2 +2 +50% "), HasSubstr("50% at 3"),
                                HasSubstr("leaves out 2 of 6 attempts (2 skipped)")));
}

TEST(ReportData, APatchIsSplitIntoFilesWithTheirRealNames) {
  const std::string patch = awkward_patch();
  std::vector<std::string> files;
  for (const evals::PatchFile& file : evals::files_in_patch(patch))
    files.push_back(
        fmt::format("{} +{} -{} {}", file.path, file.added, file.removed, join(file.traits, ",")));
  EXPECT_THAT(files, ElementsAre("package-lock.json +9000 -0 added", "src.py +1 -1 ",
                                 "日本語 old.txt +0 -0 deleted", "日本語 new.png +0 -0 binary",
                                 "tab\t\"x\" +0 -0 mode 100644 to 100755"));
}

TEST(ReportData, AnAttemptThatMustShrinkKeepsTheEndOfEachPart) {
  const Attempt attempt = awkward_attempt();
  EXPECT_FALSE(evals::details_of(attempt, evals::size_of_details(attempt))["is_cut"].is_true());
  // The first size is one attempt's share of a file with 1,000 equally large attempts.
  for (const std::size_t bytes : {64'000U, 16'000U}) {
    const Json details = evals::details_of(attempt, bytes);
    EXPECT_TRUE(details["is_cut"].is_true());
    EXPECT_LT(details.dump().size(), bytes * 5 / 4);
    for (const char* part : {"summary of 1", "summary of 60", "The answer is 42.", "+++ counter",
                             "test_a", "MemoryError"})
      EXPECT_TRUE(details.mentions(part)) << part << " in " << bytes;
  }
}

TEST(ReportData, AnExcerptKeepsWholeCharactersFromBothEnds) {
  EXPECT_TRUE(rc::check([] {
    const auto piece = rc::gen::element<std::string>("a", "\n", "é", "語", "😀");
    const std::string text =
        "<" + join(*rc::gen::container<std::vector<std::string>>(piece), "") + ">";
    const auto bytes = *rc::gen::inRange<std::size_t>(8, 100);
    const std::string shown = evals::excerpt(text, bytes);
    RC_ASSERT(is_utf8(shown) && shown.starts_with('<') && shown.ends_with('>'));
    RC_ASSERT(shown.size() <= std::min(text.size(), bytes + 40));
  }));
}

}  // namespace
}  // namespace sandfork::test
