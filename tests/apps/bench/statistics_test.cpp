// Tests of the benchmark's medians, intervals and outliers.
#include "apps/bench/statistics.hpp"

#include <numeric>

#include <gtest/gtest.h>

namespace sandfork::bench {
namespace {

Summary summarize_ranks(std::size_t count) {
  std::vector<double> ranks(count);
  std::iota(ranks.rbegin(), ranks.rend(), 1);
  return summarize(ranks);
}

TEST(Statistics, PercentilesAreByNearestRank) {
  const Summary summary = summarize_ranks(40);
  EXPECT_EQ(std::tuple(summary.p25, summary.median, summary.p75, summary.p95),
            std::tuple(10, 20, 30, 38));
  EXPECT_EQ(std::tuple(summary.min, summary.mean, summary.max), std::tuple(1, 20.5, 40));
  EXPECT_EQ(summarize_ranks(19).p95, 19);
}

TEST(Statistics, IntervalsMatchTheMethodsReferenceRanks) {
  using Interval = std::array<double, 2>;
  EXPECT_EQ(summarize_ranks(1).ci95, std::nullopt);
  EXPECT_EQ(summarize_ranks(10).ci95, (Interval{2, 8}));
  EXPECT_EQ(summarize_ranks(19).ci95, (Interval{6, 14}));
  EXPECT_EQ(summarize_ranks(20).ci95, (Interval{6, 14}));
  EXPECT_EQ(summarize_ranks(40).ci95, (Interval{14, 26}));
  EXPECT_EQ(summarize_ranks(100).ci95, (Interval{40, 60}));
}

TEST(Statistics, FiguresHaveFiveDigitsAndTiesGoUp) {
  EXPECT_EQ(summarize({123445}).median, 123450);
  EXPECT_EQ(summarize({1.234567}).median, 1.2346);
}

/// Returns values between 100 and 104, followed by the given ones.
std::vector<double> isolated_with(std::size_t count, const std::vector<double>& others) {
  std::vector<double> values = others;
  while (values.size() < count) values.push_back(100.0 + static_cast<double>(values.size() % 5));
  return isolated_among(values);
}

TEST(Statistics, AnOutlierIsFarAwayAndNearlyAlone) {
  using Values = std::vector<double>;
  EXPECT_EQ(isolated_with(40, {10, 300}), (Values{10, 300}));
  EXPECT_EQ(isolated_with(40, {60, 190}), Values{}) << "within a factor of two";
  EXPECT_EQ(isolated_with(40, {10, 300, 400}), Values{}) << "a second mode";
  EXPECT_EQ(isolated_with(8, {300}), Values{300});
  EXPECT_EQ(isolated_with(7, {300}), Values{}) << "too few";
  EXPECT_EQ(isolated_among({10, 40, 70, 100, 130, 160, 190, 300}), Values{}) << "within six sigmas";
}

TEST(Statistics, ResultsAgreeWhenTheirIntervalsOverlap) {
  EXPECT_TRUE(agree(summarize_ranks(10), summarize_ranks(20)));
  EXPECT_FALSE(agree(summarize_ranks(10), summarize_ranks(40)));
  EXPECT_FALSE(agree(summarize_ranks(40), summarize_ranks(10)));
  EXPECT_FALSE(agree(summarize_ranks(1), summarize_ranks(1)));
}

}  // namespace
}  // namespace sandfork::bench
