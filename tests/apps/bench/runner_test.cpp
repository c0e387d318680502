// The rules for trials, with a procedure that does what its variant spells out.
#include "apps/bench/runner.hpp"

#include "apps/bench/standard_procedures.hpp"
#include "base/hash/sha256.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

using bench::BenchResult;
using bench::BenchTrial;
using bench::TrialOutcome;

/// The variant of each trial so far.
std::vector<std::string> turns;

/// A letter for each trial, and the last one for ever: a digit is a hundred times so many
/// milliseconds, `q` is quick, `x` a failure and `!` a fault of the benchmark.
void follow_script(BenchTrial& trial, const std::string& script) {
  const auto count = static_cast<std::size_t>(std::ranges::count(turns, script));
  turns.push_back(script);
  const char letter = script[std::min(count, script.size() - 1)];
  trial.step("Only step", 1s, [&] {
    if (letter == 'x') bench::fail_trial("no luck");
    if (letter == '!') throw std::logic_error("a bug");
  });
  trial.record("total", letter == 'q' ? 1 : (100.0 * (letter - '0')) + static_cast<double>(count));
}

std::vector<BenchResult> run_scripts(std::vector<std::string> scripts, bench::Procedure procedure) {
  turns.clear();
  procedure.run = follow_script;
  procedure.variants = std::move(scripts);
  procedure.parallel = 1;
  return bench::run({.procedure = procedure, .providers = {local()}});
}

BenchResult run_script(const std::string& script, std::size_t trials, bool may_be_pooled = false) {
  return run_scripts({script}, {.trials = trials, .ranked_from = 1, .may_be_pooled = may_be_pooled})
      .at(0);
}

TEST(BenchRunner, VariantsTakeTurnsOverFourRounds) {
  const auto results = run_scripts({"1", "2"}, {.trials = 10});
  std::vector<std::size_t> rounds;
  for (const bench::TrialRecord& trial : results.at(0).trials) rounds.push_back(trial.round);
  EXPECT_THAT(rounds, ElementsAre(1, 1, 2, 2, 3, 3, 3, 4, 4, 4));
  EXPECT_EQ(std::count(turns.begin(), turns.begin() + 4, "1"), 2);
}

TEST(BenchRunner, FailuresAreKeptAndToppedUp) {
  const BenchResult result = run_script("1x1xx1", 4);
  EXPECT_EQ(std::tuple(result.trials.size(), result.successes(), result.stopped),
            std::tuple(7U, 4U, ""));
  EXPECT_EQ(result.trials[1].outcome, TrialOutcome::provider_error);
  EXPECT_EQ(result.trials[1].remark, "Only step: no luck");
  EXPECT_EQ(result.stage("total")->count, 4U);
  EXPECT_EQ(result.rank, 1U);
}

TEST(BenchRunner, ToppingUpEndsUnranked) {
  for (const auto& [script, tried, reason] : {std::tuple{"111x", 6U, "two top-ups"},
                                              {"1xxx1x", 7U, "more trials than were planned"},
                                              {"1!1", 2U, "fault"}}) {
    const BenchResult result = run_script(script, 4);
    EXPECT_EQ(result.trials.size(), tried) << script;
    EXPECT_THAT(result.stopped, HasSubstr(reason));
    EXPECT_EQ(result.rank, std::nullopt);
  }
}

TEST(BenchRunner, AFastOutlierIsReplacedAndASlowOneStays) {
  const BenchResult fast = run_script("1q1", 8);
  EXPECT_EQ(fast.trials.size(), 9U);
  EXPECT_EQ(fast.trials[1].outcome, TrialOutcome::excluded);
  EXPECT_EQ(fast.stage("total")->min, 100);

  const BenchResult pooled = run_script("1q1", 8, true);
  EXPECT_THAT(pooled.trials[1].remark, HasSubstr("warm pool"));
  EXPECT_EQ(pooled.stage("total")->min, 1);

  const BenchResult slow = run_script("191", 8);
  EXPECT_THAT(slow.trials[1].remark, HasSubstr("slow"));
  EXPECT_EQ(slow.stage("total")->max, 901);
}

TEST(BenchRunner, ARankNeedsTwentySuccesses) {
  const auto with = [](const char* provider, std::size_t successes, double time) {
    const bench::TrialRecord trial{.stages = {{"total", time}}};
    return BenchResult{.provider = provider, .trials = std::vector(successes, trial)};
  };
  std::vector results{with("few", 19, 1), with("slow", 20, 9), with("none", 0, 0),
                      with("fast", 40, 2), with("tied", 20, 2)};
  bench::conclude(bench::procedure_named("snapshot-restore"), results);
  std::string order;
  for (const BenchResult& result : results)
    order += result.provider + std::to_string(result.rank.value_or(0)) + " ";
  EXPECT_EQ(order, "fast1 tied1 slow3 few0 none0 ");
}

TEST(BenchRunner, AProviderThatLacksSomethingIsLeftOutWithTheReason) {
  struct Bare final : ProviderDriver {
    std::string name() const override { return "bare"; }
    Capabilities capabilities() const override { return {{Capability::run, CapabilityMode::full}}; }
    std::unique_ptr<SandboxDriver> create(const CreateOptions&) override {
      throw std::logic_error("nothing should be made");
    }
  };
  for (const auto& [procedure, reason] : {std::pair{"fork", "snapshot"}, {"exec", "network"}}) {
    const BenchResult result = bench::run({.procedure = bench::procedure_named(procedure),
                                           .providers = {Provider(std::make_shared<Bare>())}})
                                   .at(0);
    EXPECT_THAT(result.left_out, HasSubstr(reason));
    EXPECT_THAT(result.trials, IsEmpty());
  }
}

TEST(BenchTrial, AStepPastItsLimitEndsItAndNothingIsLeft) {
  std::string sandbox;
  std::string snapshot;
  const auto record = BenchTrial::run({.provider = local()}, [&](BenchTrial& trial) {
    const Sandbox& source = trial.create_ready("Create");
    sandbox = source.id();
    snapshot = bench::save(trial, source).snapshot.id;
    trial.prepare("Dawdle", 1s, source, "sleep 600");
    ADD_FAILURE() << "it went on";
  });
  EXPECT_EQ(record.remark, "Dawdle: it took longer than its limit");
  EXPECT_EQ(record.deletion, bench::Deletion::confirmed);
  EXPECT_FALSE(local().destroy(sandbox));
  EXPECT_FALSE(local().find_snapshot(snapshot));
}

TEST(BenchTrial, AWrongMarkerOrLostClockReadingsFailIt) {
  const auto remark_after = [](const std::string& script) {
    return BenchTrial::run({.provider = local()},
                           [&](BenchTrial& trial) {
                             const Sandbox& sandbox = trial.create_ready("Create");
                             bench::write_marker(trial, sandbox);
                             trial.time_script("Script", 30s, sandbox, script);
                             bench::verify_marker(trial, sandbox);
                           })
        .remark;
  };
  EXPECT_EQ(remark_after("true"), "");
  EXPECT_THAT(remark_after("echo >> snapshot/marker"), HasSubstr("Verify marker: it reads"));
  EXPECT_EQ(remark_after("exec true"), "Script: the clock readings were lost");
}

TEST(BenchTrial, ThePayloadMatchesTheMethodology) {
  EXPECT_THAT(digest_of(bench::files_payload()), testing::StartsWith("sha256:4e55ae0a7411"));
}

}  // namespace
}  // namespace sandfork::test
