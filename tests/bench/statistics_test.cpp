#include "bench/statistics.hpp"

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

}  // namespace
}  // namespace sandfork::bench
