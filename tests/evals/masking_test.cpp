// The value of a `${VAR}` is in no record, report or export of a run.
#include <rapidcheck/gtest.h>

#include "agents/mask.hpp"
#include "agents/real_program.hpp"
#include "evals/lab.hpp"
#include "sandbox/home.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kProject =
    "[environment]\nnetwork = 'deny-all'\n"
    "env = { AUTH = 'Bearer ${TEST_TOKEN}', SHORT = '${TEST_SHORT}', PLAIN = 'plain-value' }";
constexpr const char* kExport = "export TEST_TOKEN='hush\"0123\\456789' TEST_SHORT=brief; ";

using Masking = Lab;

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

RC_GTEST_PROP(Mask, LeavesNoValueAndCanBeUndone, ()) {
  const auto text_of = [](std::size_t size) {
    return *rc::gen::container<std::string>(size, rc::gen::elementOf("ab\"\\\n <"s));
  };
  const std::string value = "value-" + text_of(*rc::gen::inRange<std::size_t>(2, 30));
  const std::string said = text_of(5) + value + text_of(5);
  const agents::Mask mask({"x", command_agent({.run = "true"})},
                          {.env = {{"A", value}}, .host_env = {{"A", "${NOT_SET_ANYWHERE}"}}});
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
