// Tests that the checks and the gauges of the procedures for busy sandboxes notice what they
// should.
#include <thread>

#include "apps/bench/data_set.hpp"
#include "apps/bench/gauges.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

/// Runs `body` as a trial with one sandbox, and returns why the trial failed.
std::string failure_of_trial(const std::function<void(bench::BenchTrial&, const Sandbox&)>& body) {
  return bench::BenchTrial::run(
             {.provider = local()},
             [&](bench::BenchTrial& trial) { body(trial, trial.create_ready("Create")); })
      .remark;
}

TEST(BenchDataSet, AnyDifferenceFailsItsCheck) {
  const auto failure_after = [](const std::string& script, std::size_t more_writes = 0) {
    return failure_of_trial([&](bench::BenchTrial& trial, const Sandbox& sandbox) {
      bench::DataSet data{.files = 3, .bytes = 100};
      data.fill(trial, sandbox);
      data.write(trial, sandbox, 4);
      trial.prepare("Meddle", 30s, sandbox, {"python3", "-c", data.script() + script});
      data.verify(trial, sandbox, more_writes);
    });
  };
  EXPECT_EQ(failure_after("write(5, 6)", 2), "");
  EXPECT_THAT(failure_after("write(5, 7)", 2), HasSubstr("the last write is number 7"));
  EXPECT_THAT(failure_after("fill()"), HasSubstr("the last write is number 0"));
  // A copy that has the sixth write but not the fifth is not from one instant.
  EXPECT_THAT(failure_after("write(6, 6)", 2), HasSubstr("is wrong"));
  EXPECT_THAT(failure_after("put('data/first/0/2', 96, b'junk')"), HasSubstr("0/2 is wrong"));
  EXPECT_THAT(failure_after("os.remove('data/first/0/1')"), HasSubstr("there are 2 files"));
}

TEST(BenchDataSet, ThePlainCopyOfALargeFileOrOfManyFilesIsComplete) {
  EXPECT_EQ(failure_of_trial([](bench::BenchTrial& trial, const Sandbox& sandbox) {
              for (auto [data, check] :
                   {std::pair{bench::DataSet{1, 2'500'000}, "cmp data/first/0/0 copy/file"},
                    std::pair{bench::DataSet{250, 100}, "diff -r data/first copy"}}) {
                data.fill(trial, sandbox);
                data.copy(trial, sandbox);
                trial.prepare(check, 30s, sandbox, std::string(check) + " && rm -r data copy");
              }
            }),
            "");
}

TEST(BenchTicker, ItSeesAPause) {
  bench::Ticker::Gaps gaps;
  EXPECT_EQ(failure_of_trial([&](bench::BenchTrial& trial, const Sandbox& sandbox) {
              bench::Ticker ticker(trial, sandbox);
              sandbox.pause();
              std::this_thread::sleep_for(50ms);
              sandbox.resume();
              gaps = ticker.read();
            }),
            "");
  // A slow machine can only make the gap longer.
  EXPECT_GE(gaps.longest, 50);
  EXPECT_GE(gaps.long_in_all, gaps.longest);
}

}  // namespace
}  // namespace sandfork::test
