// The value of a `${VAR}` is in no record, report or export of a run.
#include <sys/stat.h>

#include <rapidcheck/gtest.h>

#include "agents/core/program_output.hpp"
#include "agents/real_program.hpp"
#include "api/home.hpp"
#include "base/text/strings.hpp"
#include "diff/patch.hpp"
#include "evals/attempt/record_mask.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/eval_project.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kProject =
    "[environment]\nnetwork = 'deny-all'\n"
    "env = { AUTH = 'Bearer ${TEST_TOKEN}', SHORT = '${TEST_SHORT}', PLAIN = 'plain-value' }";
constexpr const char* kExport = "export TEST_TOKEN='hush\"0123\\456789' TEST_SHORT=brief; ";

using Masking = EvalProject;

TEST_F(Masking, ARunIsReadWithoutItsVariablesAndGradedAgainWithThem) {
  write("sandfork.toml", kProject);
  eval("talks", "echo $SHORT; printenv AUTH | tee said /dev/stderr; jq -n env.AUTH; : > \"$AUTH\"",
       "[[check]]\nrun = 'cat said; printenv AUTH | cmp - said && test $PLAIN = plain-value'\n"
       "[[check]]\nreply = 'Bearer hush'");
  eval("fails", "printenv AUTH >&2; exit 3", "[[check]]\nrun = 'printenv AUTH; false'");
  eval("unprepared", "true",
       "[[check]]\nrun = 'true'\n[environment]\nprepare = ['printenv AUTH; false']");
  const HostResult result = shell("(" + std::string(kExport) + R"sh(
      sandfork eval --junit junit.xml --json 2>log > first.json || true
      sandfork agent --experiment sh 'printenv AUTH' >>log 2>&1
      # A record of an earlier release has the value as it is.
      cp -r .sandfork/runs earlier
      jq -nc '{type: "message", turn: 1, text: env.TEST_TOKEN}' >> .sandfork/runs/$(jq -r .run first.json)/sh/fails/1/events.jsonl
      sandfork eval --regrade "$(jq -r .run first.json)" --json 2>>log > again.json || true
      cp -r earlier/. .sandfork/runs)
    jq -c '[.attempts[].verdict]' first.json again.json
    sandfork runs ls >/dev/null
    sandfork view --out report.html >/dev/null
    grep -rl 456789 . || echo nowhere
    grep -c '^brief' <(jq -r .text .sandfork/runs/$(jq -r .run first.json)/sh/talks/1/events.jsonl)
    grep -q 'Bearer \*\*\*\*\*\*\*\*(TEST_TOKEN)' report.html
    sandfork eval || echo "status $?")sh");
  EXPECT_EQ(result.out,
            "[\"failed\",\"passed\",\"errored\"]\n[\"failed\",\"passed\",\"errored\"]\n"
            "nowhere\n1\nstatus 2\n")
      << result.err;
  EXPECT_THAT(result.err, HasSubstr("TEST_TOKEN is not set"));
}

TEST_F(Masking, NoValueIsInABinaryPatchOrBesideACut) {
  write("sandfork.toml", kProject);
  // The record keeps the last 8,192 bytes of stderr, and the reason has the last 800.
  eval("cut", R"sh(printf 'a\0%s\0b' "$AUTH" >new.bin; printf 'plain\0' >plain.bin
       python3 -c "import os; value = os.environ['AUTH']
print('y' * 20000 + value + 'z' * 7366 + value + 'z' * 788, end='')" >&2; exit 1)sh",
       "[[check]]\nrun = 'false'");
  const HostResult result = shell(std::string(kExport) + R"sh(
    sandfork eval --junit junit.xml >log 2>&1 || true
    sandfork view --out report.html >/dev/null
    grep -rl 456789 . || echo nowhere
    git init -q applied && cd applied
    git apply ../.sandfork/runs/*/sh/cut/1/diff.patch
    cat new.bin plain.bin | tr '\0' ' ')sh");
  EXPECT_EQ(result.out, "nowhere\na Bearer ********(TEST_TOKEN) bplain ") << result.err;
}

TEST_F(Masking, AnImportedRunGetsTheProjectsVariablesOnlyWithItsPolicy) {
  write("sandfork.toml", "[environment]\nenv = { AUTH = '${TEST_TOKEN}' }\n");
  eval("one", "true", "[[check]]\nrun = 'true'");
  const HostResult result = shell(R"sh(
    run=$(TEST_TOKEN=of-the-sender sandfork eval --json | jq -r .run)
    sandfork runs export $run run.tar
    sandfork runs rm $run
    sandfork runs import run.tar >/dev/null
    echo "network = 'deny-all'" >> sandfork.toml
    export TEST_TOKEN=mine
    snapshot=$(jq -r '.turns[0].snapshot' .sandfork/runs/$run/sh/one/1/result.json)
    echo 'echo "[$AUTH]"' | sandfork shell $snapshot
    next=$(sandfork continue $snapshot 'echo "[$AUTH]" > seen' --json | jq -r '.turns[0].snapshot')
    copy=$(sandfork create --from $next --ttl 1m)
    sandfork exec $copy -- cat seen
    sandfork inspect $copy --json | jq -r .network.mode
    sandfork rm $copy)sh");
  EXPECT_EQ(result.out, "[]\n[mine]\ndeny-all\n") << result.err;
}

TEST_F(Masking, AHarborTasksVariablesAreMaskedAndInNoSnapshot) {
  write("tasks/t/task.toml",
        "[environment]\ndocker_image = 'default'\nenv = { A = '${TEST_TOKEN}' }\n"
        "[verifier]\nenv = { B = '${TEST_JUDGE}' }");
  write("tasks/t/instruction.md", "printenv A");
  write("tasks/t/tests/test.sh", "printenv A B && echo 1 > /logs/verifier/reward.txt");
  const HostResult result = shell(kExport + ("home=" + resolve_home({})) + R"sh(
    TEST_JUDGE=judge-456789 sandfork eval sh --tasks tasks --json | jq -r '.attempts[0].verdict'
    grep -rl 456789 . "$home"/store/snapshots/*/record.json || echo nowhere
    cat .sandfork/runs/*/sh/t/1/check-1.stdout)sh");
  EXPECT_EQ(result.out, "passed\nnowhere\n********(TEST_TOKEN)\n********(TEST_JUDGE)\n")
      << result.err;
}

class Secrecy : public RealProgram {};
INSTANTIATE_TEST_SUITE_P(Real, Secrecy, all_programs(), program_name);

// An agent's program could write its variables to a file of its own, as it does for its shells.
TEST_P(Secrecy, AnAgentThatDoesNotPrintAValueLeavesItInNoFile) {
  const Agent subject = agent();
  const PreparedAgent prepared = subject.prepare(environment(settings()));
  const Sandbox sandbox = create_sandbox(
      {.provider = local(), .from = prepared.snapshot, .env = {{"DATABASE", "hush-0123456789"}}});
  const Turn turn =
      subject
          .start(sandbox,
                 scripted("[[reply]]\nrun = 'echo ${#DATABASE}'\n[[reply]]\nsay = 'Done.'"))
          .send("Go");
  EXPECT_THAT(texts(turn, Event::Type::operation_finished), HasSubstr("15"));
  EXPECT_EQ(sandbox.run("sudo grep -rlaF \"$DATABASE\" /home /root /tmp /var/tmp /workspace").out,
            "");
}

evals::RecordMask mask_of(const std::string& value) {
  return {{"x", command_agent({.run = "true"})},
          {.env = {{"A", value}}, .host_env = {{"A", "${NOT_SET_ANYWHERE}"}}}};
}

RC_GTEST_PROP(RecordMask, LeavesNoPartOfAValueWhereATextIsShortened, ()) {
  const std::string value = "first-part.of.a value-in-the-way";
  const auto near = [](std::size_t size) { return *rc::gen::inRange(size - 40, size + 5); };
  const auto padded = [&](std::size_t size) {
    return std::string(near(size), 'x') + value + std::string(20'000, 'x') + value +
           std::string(near(size), 'x');
  };
  agents::Excerpt kept;
  kept.add(padded(8192));
  for (const std::string& cut : {kept.text(), evals::excerpt(padded(100), 200),
                                 agents::output_tail(padded(800)), quote(padded(200))}) {
    const std::string masked = mask_of(value).applied_to(cut);
    for (std::size_t at = 0; at + 9 <= value.size(); ++at)
      RC_ASSERT(masked.find(value.substr(at, 9)) == std::string::npos);
  }
}

TEST(RecordMask, LeavesATextThatOnlyStartsAsAValueDoes) {
  const evals::RecordMask mask = mask_of("https://example.test/v1");
  EXPECT_EQ(mask.applied_to("https://example.test"), "https://example.test");
  EXPECT_EQ(mask.applied_to_patch("+https://...\n"), "+https://...\n");
}

TEST_F(Masking, GitAppliesAMaskedBinaryPatchWithEitherKindOfId) {
  for (const auto& [name, format] :
       {std::pair{"sha1", diff::ObjectFormat::sha1}, {"sha256", diff::ObjectFormat::sha256}}) {
    const diff::Blob before{S_IFREG, "old\0hush-hush"s};
    const diff::Blob after{S_IFREG, "new\0hush-hush"s + std::string(5000, 'x')};
    const std::string patch =
        mask_of("hush-hush")
            .applied_to_patch(
                diff::make_patch("file", before, after, {.binary = true, .format = format})
                    .value_or(""));
    EXPECT_EQ(patch.find("literal"), patch.rfind("literal")) << "the old content is in it";
    write(name + "/file"s, "old\0hush-hush"s);
    write("masked.patch", patch);
    const HostResult result = shell("cd "s + name + "; git init -q --object-format " + name +
                                    "; git apply ../masked.patch; tr -d x <file");
    EXPECT_EQ(result.out, "new\0********(A)"s) << result.err;
  }
}

RC_GTEST_PROP(RecordMask, LeavesNoValueAndCanBeUndone, ()) {
  const auto text_of = [](std::size_t size) {
    return *rc::gen::container<std::string>(size, rc::gen::elementOf("ab\"\\\n <"s));
  };
  const std::string value = "value-" + text_of(*rc::gen::inRange<std::size_t>(2, 30));
  const std::string said = text_of(5) + value + text_of(5);
  const evals::RecordMask mask = mask_of(value);
  Attempt attempt{.reason = said};
  SavedTurn& turn = attempt.turns.emplace_back();
  turn.events.push_back({.input = Json::object({{"command", said}}).dump()});
  turn.frames.push_back(Json::array({Json::array({said}).dump()}).dump());
  mask.apply(attempt);
  for (const std::string& text : {attempt.reason, turn.events[0].input, turn.frames[0]})
    RC_ASSERT(text.find("value-") == std::string::npos);
  mask.undo(attempt);
  RC_ASSERT(attempt.reason == said);
  RC_ASSERT(Json::parse(turn.events[0].input)["command"].text() == said);
}

}  // namespace
}  // namespace sandfork::test
