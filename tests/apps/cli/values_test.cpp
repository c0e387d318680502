// Tests of the parsers for the values of options.
#include "apps/cli/values.hpp"

#include <csignal>

#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(Values, DurationsNeedAUnit) {
  EXPECT_EQ(parse_duration("", "500ms"), 500ms);
  EXPECT_EQ(parse_duration("", "30s"), 30s);
  EXPECT_EQ(parse_duration("", "1.5m"), 90s);
  EXPECT_EQ(parse_duration("", "2h"), 2h);
  for (const char* bad : {"", "5", "s", "0s", "-1s", "1 s", "1e3s", "infs", "nans", "99999999d"}) {
    EXPECT_FAILS(invalid_input, "--timeout", parse_duration("--timeout", bad)) << bad;
  }
}

TEST(Values, SizesAreInPowersOf1024HoweverTheyAreSpelled) {
  for (const char* text : {"1536M", "1.5g", "1.5GB", "1.5GiB", "1610612736", "1610612736b"}) {
    EXPECT_EQ(parse_size("", text), 1536U << 20U) << text;
  }
  for (const char* bad : {"", "G", "0", "-1G", "1 G", "1,5G", "1e3", "infG", "nan", "9999999T"}) {
    EXPECT_FAILS(invalid_input, "--disk", parse_size("--disk", bad)) << bad;
  }
}

TEST(Values, PairsSplitAtTheFirstEqualsSign) {
  EXPECT_EQ(cli::parse_pairs("", {"A=1", "B=", "A=x=y"}), (Env{{"A", "x=y"}, {"B", ""}}));
  EXPECT_FAILS(invalid_input, "'A'", cli::parse_pairs("--env", {"A"}));
}

TEST(Values, SignalsGoByNameOrNumber) {
  for (const char* text : {"TERM", "SIGTERM", "term", "15"}) {
    EXPECT_EQ(cli::parse_signal(text), SIGTERM);
  }
  EXPECT_FAILS(invalid_input, "'0'", cli::parse_signal("0"));
}

}  // namespace
}  // namespace sandfork::test
