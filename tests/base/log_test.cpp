// Tests the log of background failures.
#include "base/log.hpp"

#include "base/errors.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(Log, BestEffortRecordsAFailureOnOneLineWithItsPlace) {
  const TempDir home;
  log_to_store(home.path());
  best_effort([] { fail(ErrorCode::internal, "first\nsecond \x1b[2J"); });
  EXPECT_THAT(read_host_file(log_path(home.path())),
              testing::MatchesRegex(R"(20[-0-9T:]+Z [^ ]+\[[0-9]+\] first\\nsecond \\x1b\[2J )"
                                    R"(\(log_test.cpp:[0-9]+\))"
                                    "\n"));
}

TEST(Log, SuccessCancellationAndProbesLeaveNoLine) {
  const TempDir home;
  log_to_store(home.path());
  best_effort([] {});
  best_effort([] { fail(ErrorCode::cancelled, "cancelled"); });
  EXPECT_FALSE(succeeds([] { fail(ErrorCode::not_found, "expected"); }));
  EXPECT_FALSE(fs::exists(log_path(home.path())));
}

TEST(Log, IsCappedAndKeepsTheNewestLines) {
  const TempDir home;
  log_to_store(home.path());
  const std::string log = log_path(home.path());
  const Fd held_by_a_helper = open_log(home.path());
  for (int line = 0; line < 2000; ++line) write_log(std::to_string(line) + std::string(9000, 'x'));
  write_all(held_by_a_helper.get(), "from a helper\n", "the log");

  EXPECT_LT(fs::file_size(log), kMaxLogSize + 4096);
  EXPECT_LT(fs::file_size(log + ".1"), kMaxLogSize + 4096);
  EXPECT_THAT(read_host_file(log), HasSubstr("] 1999x"));
  EXPECT_THAT(read_host_file(log), testing::EndsWith("x\nfrom a helper\n"));
  EXPECT_EQ(fs::status(log + ".1").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace
}  // namespace sandfork::test
