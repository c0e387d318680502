// Tests the line diff against a reference algorithm and against `diff`.
#include "diff/hunks.hpp"

#include <random>

#include "support/support.hpp"

namespace sandfork::test {
namespace {

using Numbers = std::vector<std::size_t>;

Numbers random_numbers(std::mt19937& random, std::size_t count, std::size_t kinds) {
  Numbers numbers(count);
  for (std::size_t& number : numbers) number = random() % kinds;
  return numbers;
}

std::size_t longest_length(const Numbers& before, const Numbers& after) {
  Numbers lengths(after.size() + 1);
  for (const std::size_t item : before) {
    const Numbers last = lengths;
    for (std::size_t i = 0; i < after.size(); ++i)
      lengths[i + 1] = item == after[i] ? last[i] + 1 : std::max(last[i + 1], lengths[i]);
  }
  return lengths.back();
}

/// Checks the common subsequence that the diff finds, and returns its length.
std::size_t expect_common_subsequence(const Numbers& before, const Numbers& after) {
  const std::vector<diff::IndexPair> common = diff::common_subsequence(before, after);
  diff::IndexPair least;
  for (const diff::IndexPair& each : common) {
    EXPECT_TRUE(each.before >= least.before && each.after >= least.after &&
                before.at(each.before) == after.at(each.after));
    least = {each.before + 1, each.after + 1};
  }
  return common.size();
}

TEST(Subsequence, IsALongestOneForFewEdits) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed): the test must repeat.
  for (int round = 0; round < 2000; ++round) {
    const Numbers before = random_numbers(random, random() % 30, 4);
    const Numbers after = random_numbers(random, random() % 30, 4);
    ASSERT_EQ(expect_common_subsequence(before, after), longest_length(before, after));
  }
}

TEST(Subsequence, StaysGoodPastTheEditsOfOneRound) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed): the test must repeat.
  const Numbers before = random_numbers(random, 50'000, 1000);
  Numbers after = before;
  for (std::size_t i = 0; i < after.size(); i += 10) ++after[i];
  EXPECT_GE(expect_common_subsequence(before, after), 45'000U);
  expect_common_subsequence(before, random_numbers(random, 30'000, 1000));
}

TEST(Hunks, AreThoseOfDiff) {
  const TempDir folder;
  const std::string before = run_on_host("seq 40").out;
  for (const std::string edit :
       {"1d", "$d", "d", "10s/$/x/; 17d", "10s/$/x/; 18d", "3i new", "s/$/x/"}) {
    const std::string after = run_on_host("sed '" + edit + "' | head -c -1", before).out;
    write_host_file(folder / "a", before);
    write_host_file(folder / "b", after);
    const std::string in_folder = "cd " + folder.path().native() + "; ";
    EXPECT_EQ(diff::make_hunks(before, after),
              run_on_host(in_folder + "diff -u a b | tail -n +3").out);
    EXPECT_EQ(diff::make_hunks(after, before),
              run_on_host(in_folder + "diff -u b a | tail -n +3").out);
  }
}

}  // namespace
}  // namespace sandfork::test
