// Rates, intervals and comparisons, on attempts that are made up.
#include <iostream>
#include <random>

#include <fmt/format.h>
#include <rapidcheck.h>

#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "evals/results/intervals.hpp"
#include "evals/results/result_text.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

using evals::PassCount;
using testing::DoubleNear;
using testing::StartsWith;

/// Adds an attempt for each letter, and starts a new eval at each space. The letters are `p` for
/// passed, `f` failed, `e` errored, `u` ungraded and `m` never made; and for skipped, `s` by the
/// eval's `skip`, `b` by the budget and `x` by `early_exit`.
void add(sandfork::Run& run, const std::string& name, std::string_view letters) {
  const std::map<char, std::string> reasons{{'s', "over our budget"},
                                            {'b', "the budget is spent"},
                                            {'x', "an earlier attempt has passed"}};
  std::size_t evals = 0;
  for (const std::string_view word : split(letters, ' ')) {
    Attempt attempt{.experiment = name, .eval = fmt::format("e{:03}", ++evals), .number = 0};
    run.plan[name][attempt.eval] = word.size();
    run.planned += word.size();
    for (const char letter : word) {
      ++attempt.number;
      const bool is_skipped = reasons.contains(letter);
      attempt.reason = is_skipped ? reasons.at(letter) : "";
      attempt.verdict = is_skipped ? Verdict::skipped
                                   : static_cast<Verdict>(std::string_view("pfesum").find(letter));
      if (letter != 'm') run.attempts.push_back(attempt);
    }
  }
}

sandfork::Run both(std::string_view baseline, std::string_view other) {
  sandfork::Run run{.baseline = "a"};
  add(run, "a", baseline);
  add(run, "b", other);
  return run;
}

ExperimentSummary summary_of(std::string_view letters) {
  return summarize(both(letters, "")).at(0);
}

Comparison comparison_of(std::string_view baseline, std::string_view other) {
  return compare(both(baseline, other)).at(0);
}

std::string times(std::size_t count, const std::string& word) {
  return join(std::vector(count, word), " ");
}

auto is_near(double low, double high) {
  return ElementsAre(DoubleNear(low, 1e-4), DoubleNear(high, 1e-4));
}

TEST(Rates, EachEvalWeighsTheSameAndWhatIsLeftOutIsCounted) {
  const ExperimentSummary summary = summary_of("ppfff pppmm ffeeb sssss uuuuu");
  EXPECT_DOUBLE_EQ(summary.pass_rate.value_or(0), (0.4 + 1 + 0) / 3);
  EXPECT_EQ(summary.k, 2U);
  EXPECT_DOUBLE_EQ(summary.pass_at_k, (0.7 + 1 + 0) / 3);
  EXPECT_THAT(
      evals::notes_on(summary),
      ElementsAre("The pass rate leaves out 15 of 25 attempts (2 errored, 6 skipped, 5 not "
                  "graded, 2 never made). With every attempt graded, it could be from 33% to 67%.",
                  StartsWith("Each eval weighs the same")));
}

TEST(Rates, SingleAttemptsGetClopperAndPearsonsInterval) {
  // SciPy gives these for binomtest(3, 10).proportion_ci().
  const ExperimentSummary summary = summary_of("p p p f f f f f f f");
  EXPECT_THAT(summary.interval, is_near(0.06674, 0.65245));
  EXPECT_EQ(summary.clustered_interval, summary.interval);
  EXPECT_THAT(summary_of("pppfffffff").interval, is_near(0.06674, 0.65245));
  EXPECT_EQ(summary_of("pppfffffff").clustered_interval, std::nullopt);
}

TEST(Rates, RepeatingAnEvalSaysNothingMoreAboutOtherTasks) {
  const ExperimentSummary summary =
      summary_of(times(3, std::string(50, 'p')) + " " + times(7, std::string(50, 'f')));
  EXPECT_LT(summary.interval[1] - summary.interval[0], 0.03);
  EXPECT_THAT(summary.clustered_interval, testing::Optional(is_near(0.06674, 0.65245)));
}

TEST(Rates, OnlyGradedAttemptsAtEvalsCount) {
  EXPECT_EQ(summary_of("uu").pass_rate, std::nullopt);
  const sandfork::Run prompt{.attempts = {{.eval = "prompt", .verdict = Verdict::passed}}};
  const ExperimentSummary summary = summarize(prompt).at(0);
  EXPECT_TRUE(!summary.pass_rate && summary.passed == 0 && summary.ungraded == 1);
}

TEST(Rates, EarlyExitCountsTheFirstAttemptAtEachEval) {
  const std::string letters = times(6, "pxxxxxxx") + " " + times(4, "ffffffff");
  const ExperimentSummary summary = summary_of(letters);
  EXPECT_TRUE(summary.pass_rate == 0.6 && summary.k == 8 && summary.pass_at_k == 0.6);
  EXPECT_EQ(summary.interval, summary_of("p p p p p p f f f f").interval);
  EXPECT_THAT(summary.pass_rate_range, is_near(0.6, 0.6));

  const ExperimentSummary late = summary_of("fpx ffp pxx fff");
  EXPECT_TRUE(late.pass_rate == 0.25 && late.k == 3 && late.pass_at_k == 0.75);
  EXPECT_THAT(summary_of("epx pxx").pass_rate_range, is_near(0.5, 1));
  // Regrading took away the pass for which the other two were skipped.
  EXPECT_EQ(summary_of("fxx pxx").k, 1U);

  sandfork::Run never_skipped = both("fp ff", "");
  for (Attempt& attempt : never_skipped.attempts) attempt.early_exit = true;
  EXPECT_EQ(summarize(never_skipped).at(0).pass_rate, 0);

  const Comparison comparison = comparison_of(times(10, "ffffffff"), letters);
  EXPECT_TRUE(comparison.pairs == 10 && comparison.wins == 6 && comparison.difference == 0.6);
  EXPECT_TRUE(comparison.is_clear) << comparison.conclusion;
}

TEST(Rates, NoFigureIsRoundedToAllOrNothing) {
  using namespace evals;
  EXPECT_EQ(join(std::vector{format_percent(498.0 / 500), format_percent(1.0 / 500),
                             format_percent(0.99999), format_percent(1e-12), format_percent(1),
                             format_percent(0), format_percent(0.125), format_points(-0.004),
                             format_points(0.999), format_points(-0.0), format_score(0.999),
                             format_score(1), format_cost(0.0002), format_cost(12.345678)},
                 " "),
            "99.6% 0.2% 99.999% 0.000001% 100% 0% 13% -0.4 +99.9 0 0.999 1.00 $0.0002 $12.35");
}

TEST(Comparisons, TheVerdictSaysWhichQuestionItAnswers) {
  const Comparison few = comparison_of("ff ff ff pp", "pp pp pp pp");
  EXPECT_EQ(
      few.conclusion,
      "b is better than a on these evals: +75 points (95% interval +33 to +100, over 4 evals).");
  EXPECT_THAT(
      few.clustered_conclusion,
      StartsWith("The run does not show whether b is better or worse than a on other tasks"));
  EXPECT_TRUE(few.is_clear && !few.is_clear_clustered);

  const Comparison many = comparison_of(times(12, "pp"), times(10, "ff") + " pp pf");
  EXPECT_THAT(many.clustered_conclusion, StartsWith("b is worse than a on other tasks like these"));
  EXPECT_TRUE(many.is_clear && many.is_clear_clustered);

  const Comparison one = comparison_of("pppppp", "ffffff");
  EXPECT_TRUE(one.is_clear && !one.clustered_interval);
  EXPECT_THAT(comparison_of("fff", "ppp").conclusion, StartsWith("The run does not show"));
  EXPECT_THAT(comparison_of(times(100, "p"), times(100, "p")).conclusion,
              HasSubstr("within 5 points"));
  EXPECT_THAT(comparison_of("p e", "e p").conclusion, HasSubstr("no graded attempts in common"));
}

TEST(Comparisons, OneEvalWithManyAttemptsWinsOnlyOnTheseEvals) {
  const std::string passes(30, 'p');
  const Comparison result =
      comparison_of(times(9, passes) + " " + std::string(30, 'f'), times(10, passes));
  EXPECT_TRUE(result.is_clear && !result.is_clear_clustered);
  ASSERT_EQ(result.differing_evals.size(), 1U);
  const EvalDifference& only = result.differing_evals[0];
  EXPECT_TRUE(only.eval == "e010" && only.passed == 30 && only.baseline_passed == 0);
}

TEST(Comparisons, NoWinnerIsDeclaredThatTheAttemptsLeftOutCouldOverturn) {
  const std::string baseline = times(6, "f") + " " + times(6, "p");
  for (const char* left_out : {"e", "b", "m"}) {
    const Comparison result = comparison_of(baseline, times(6, "p") + " " + times(6, left_out));
    EXPECT_TRUE(!result.is_clear && !result.is_clear_clustered && result.could_be_overturned);
    EXPECT_THAT(result.conclusion, StartsWith("There is no winner between b and a on these evals"));
    EXPECT_THAT(result.conclusion, HasSubstr("6 attempts, with which the difference could be from "
                                             "0 to +50 points"));
  }
  EXPECT_TRUE(comparison_of(times(20, "f"), times(19, "p") + " e").is_clear);
  EXPECT_TRUE(comparison_of("ffff " + times(9, "ssss"), "pppp " + times(9, "ssss")).is_clear);
  EXPECT_TRUE(
      comparison_of(times(200, "p"), times(100, "p") + " " + times(100, "e")).could_be_overturned);

  sandfork::Run old = both(times(20, "f"), times(19, "p") + " m");
  old.plan.clear();
  EXPECT_TRUE(compare(old).at(0).could_be_overturned);
}

TEST(Comparisons, AreSymmetricAndAWinnerSurvivesAnyVerdictOfWhatWasLeftOut) {
  EXPECT_TRUE(rc::check([] {
    const auto evals = *rc::gen::inRange<std::size_t>(1, 16);
    const auto attempts = *rc::gen::inRange<std::size_t>(1, 6);
    const auto letters = [&](const std::string& urn) {
      const auto word = rc::gen::container<std::string>(attempts, rc::gen::elementOf(urn));
      return join(*rc::gen::container<std::vector<std::string>>(evals, word), " ");
    };
    std::array sides{letters("ffffffffppe"), letters("ppppppppffe")};
    const Comparison forth = comparison_of(sides[0], sides[1]);
    const Comparison back = comparison_of(sides[1], sides[0]);
    RC_ASSERT(forth.difference == -back.difference && forth.is_clear == back.is_clear);
    RC_ASSERT(forth.interval[0] <= forth.difference && forth.difference <= forth.interval[1]);
    RC_ASSERT(forth.is_clear || !forth.is_clear_clustered);
    for (std::string& side : sides) {
      for (char& letter : side) letter = letter == 'e' ? *rc::gen::element('p', 'f') : letter;
    }
    const Comparison whole = comparison_of(sides[0], sides[1]);
    RC_ASSERT(forth.difference_range[0] <= whole.difference + 1e-9 &&
              whole.difference <= forth.difference_range[1] + 1e-9);
    RC_ASSERT(!forth.is_clear || whole.difference * forth.difference > 0);
  }));
}

// The simulations. docs/reference/statistics.md quotes what they print with
// SANDFORK_SIMULATED_RUNS=20000.

/// A kind of task. All kinds in a population are equally common.
struct Kind {
  /// The chances that an attempt passes.
  double baseline;
  double experiment;
};
using Population = std::vector<Kind>;

Population nine_to_one(Kind usual, Kind rare) {
  Population kinds(9, usual);
  kinds.push_back(rare);
  return kinds;
}

std::vector<Population> populations() {
  return {
      // The two have the same pass rate over the whole population.
      {{0.5, 0.5}},
      {{0.97, 0.97}},
      {{0.02, 0.02}, {0.3, 0.3}, {0.7, 0.7}, {0.98, 0.98}},
      {{0, 1}, {1, 0}},
      {{0.1, 0.6}, {0.9, 0.4}, {1, 1}},
      nine_to_one({0.9, 1}, {0.9, 0}),
      // The two have different pass rates.
      {{0, 0.1}, {0.2, 0.6}, {0.6, 0.9}, {1, 1}},
      nine_to_one({0.95, 0.95}, {0.05, 0.9}),
  };
}

struct Design {
  Population population;
  std::size_t evals;
  /// 0 stands for 1 to 10, drawn anew for each eval and each experiment.
  std::size_t attempts;
};

bool covers(const Interval& interval, double truth) {
  return interval[0] - 1e-9 <= truth && truth <= interval[1] + 1e-9;
}

Kind mean_of(const Population& kinds) {
  Kind mean{};
  for (const Kind& kind : kinds) {
    mean.baseline += kind.baseline / static_cast<double>(kinds.size());
    mean.experiment += kind.experiment / static_cast<double>(kinds.size());
  }
  return mean;
}

class Simulation : public testing::Test {
 protected:
  static std::size_t runs_wanted() {
    return parse_number<std::size_t>(environment_variable("SANDFORK_SIMULATED_RUNS").value_or(""))
        .value_or(0);
  }

  /// The standard's distributions differ between libraries, and its engines do not.
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool happens(double chance) { return static_cast<double>(below(1'000'000)) < chance * 1e6; }

  PassCount attempts_at(double chance, std::size_t attempts) {
    PassCount count{0, attempts == 0 ? 1 + below(10) : attempts};
    for (std::size_t i = 0; i < count.total; ++i) count.passed += happens(chance) ? 1U : 0U;
    return count;
  }

  /// For each interval, whether it held the truth in one run of the design.
  std::array<bool, 4> run_once(const Design& design) {
    Population drawn;
    std::vector<PassCount> baseline;
    std::vector<PassCount> experiment;
    for (std::size_t i = 0; i < design.evals; ++i) {
      const Kind kind = drawn.emplace_back(design.population[below(design.population.size())]);
      baseline.push_back(attempts_at(kind.baseline, design.attempts));
      experiment.push_back(attempts_at(kind.experiment, design.attempts));
    }
    const Kind here = mean_of(drawn);
    const Kind all = mean_of(design.population);
    const evals::Estimate rate = evals::estimate_rate(baseline);
    const evals::Estimate gain = evals::estimate_difference(experiment, baseline);
    return {covers(rate.interval, here.baseline),
            covers(rate.clustered.value_or(Interval{}), all.baseline),
            covers(gain.interval, here.experiment - here.baseline),
            covers(gain.clustered.value_or(Interval{}), all.experiment - all.baseline)};
  }

  std::array<double, 4> coverage_of(const Design& design, std::size_t runs) {
    std::array<double, 4> shares{};
    for (std::size_t run = 0; run < runs; ++run) {
      const auto covered = run_once(design);
      for (std::size_t i = 0; i < covered.size(); ++i)
        shares.at(i) += covered.at(i) ? 1 / static_cast<double>(runs) : 0;
    }
    return shares;
  }

  /// The letters of one eval, where `lost` is the chance that a failure is recorded as an error.
  std::string word_for(double chance, std::size_t attempts, bool early_exit, double lost) {
    std::string word;
    while (word.size() < attempts) {
      if (early_exit && word.find('p') != std::string::npos) {
        word += 'x';
      } else if (happens(chance)) {
        word += 'p';
      } else {
        word += happens(lost) ? 'e' : 'f';
      }
    }
    return word + " ";
  }

  /// How often a winner is declared on these evals, and on other tasks.
  std::array<double, 2> winners(const Design& design, std::size_t runs, bool early_exit = false,
                                double lost = 0) {
    std::array<double, 2> shares{};
    for (std::size_t i = 0; i < runs; ++i) {
      std::string baseline;
      std::string experiment;
      for (std::size_t eval = 0; eval < design.evals; ++eval) {
        const Kind kind = design.population[below(design.population.size())];
        baseline += word_for(kind.baseline, design.attempts, false, 0);
        experiment += word_for(kind.experiment, design.attempts, early_exit, lost);
      }
      sandfork::Run run = both(baseline, experiment);
      for (Attempt& each : run.attempts) each.early_exit = early_exit && each.experiment == "b";
      const Comparison result = compare(run).at(0);
      shares[0] += result.is_clear ? 1 / static_cast<double>(runs) : 0;
      shares[1] += result.is_clear_clustered ? 1 / static_cast<double>(runs) : 0;
    }
    return shares;
  }

  /// How far a share of 5% may be off by chance, in so many runs.
  static double noise(std::size_t runs) {
    return 3 * std::sqrt(0.05 * 0.95 / static_cast<double>(runs));
  }

 private:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the results must be repeatable.
  std::mt19937_64 random_{1};
};

TEST_F(Simulation, EachIntervalCoversTheTruth) {
  constexpr std::array kNames{"rate, these evals", "rate, other tasks", "difference, these evals",
                              "difference, other tasks"};
  const std::size_t runs = std::max<std::size_t>(runs_wanted(), 500);
  for (const std::size_t evals : {2U, 5U, 10U, 40U}) {
    std::array<std::vector<double>, 4> coverages;
    for (const Population& population : populations()) {
      for (const std::size_t attempts : {1U, 3U, 10U, 0U}) {
        const auto shares = coverage_of({population, evals, attempts}, runs);
        for (std::size_t i = 0; i < shares.size(); ++i) coverages.at(i).push_back(shares.at(i));
      }
    }
    for (std::size_t i = 0; i < kNames.size(); ++i) {
      std::vector<double>& sorted = coverages.at(i);
      std::ranges::sort(sorted);
      EXPECT_GE(sorted[0], 0.94 - noise(runs)) << kNames.at(i) << ", " << evals << " evals";
      if (runs_wanted() > 0)
        std::cout << fmt::format("{} evals, {}: lowest {:.3f}, median {:.3f}\n", evals,
                                 kNames.at(i), sorted[0], sorted[sorted.size() / 2]);
    }
  }
}

TEST_F(Simulation, FalseWinnersAreRareAndTrueOnesAreFound) {
  struct Case {
    const char* name;
    Population population;
    /// Whether the two are equally good on each eval, and not only over the population.
    bool is_equal_everywhere = true;
    bool early_exit = false;
    double lost = 0;
  };
  const Population mixed = populations()[2];
  const std::size_t runs = std::max<std::size_t>(runs_wanted() / 4, 60);
  for (const Case& each : std::vector<Case>{{"coin flips", {{0.5, 0.5}}},
                                            {"mixed", mixed},
                                            {"early exit", mixed, true, true},
                                            {"hidden failures", mixed, true, false, 0.5},
                                            {"opposite strengths", populations()[4], false}}) {
    std::array<double, 2> highest{};
    for (const auto& [evals, attempts] : {std::pair(3U, 10U), {10U, 3U}, {40U, 1U}, {30U, 5U}}) {
      const auto shares =
          winners({each.population, evals, attempts}, runs, each.early_exit, each.lost);
      highest = {std::max(highest[0], shares[0]), std::max(highest[1], shares[1])};
    }
    EXPECT_LE(each.is_equal_everywhere ? highest[0] : highest[1], 0.05 + noise(runs)) << each.name;
    if (runs_wanted() > 0)
      std::cout << fmt::format("{}: at most {:.3f} and {:.3f} winners\n", each.name, highest[0],
                               highest[1]);
  }
  for (const std::size_t evals : {10U, 20U, 40U}) {
    const auto found = winners({populations()[6], evals, 5}, runs);
    EXPECT_GE(std::min(found[0], found[1]), evals == 40 ? 0.8 : 0);
    if (runs_wanted() > 0)
      std::cout << fmt::format("{} evals find a gain in {:.3f} and {:.3f}\n", evals, found[0],
                               found[1]);
  }
}

}  // namespace
}  // namespace sandfork::test
