// Tests the buffer that keeps a process's newest output.
#include "exec/processes/streams.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace sandfork::exec {
namespace {

RC_GTEST_PROP(OutputLog, AReaderAtAnyPaceGetsEveryByteInOrder,
              (const std::vector<std::tuple<bool, std::string, bool>>& steps)) {
  OutputLog log;
  OutputLog::Position position{};
  std::vector<std::pair<bool, char>> written;
  std::vector<std::pair<bool, char>> read;
  const auto read_one = [&] {
    const auto output = log.read(position, log.end());
    if (!output) return false;
    for (const char byte : output->bytes) read.emplace_back(output->is_stderr, byte);
    return true;
  };
  for (const auto& [is_stderr, bytes, then_read] : steps) {
    if (!bytes.empty()) log.append(is_stderr ? 1 : 0, bytes);
    for (const char byte : bytes) written.emplace_back(is_stderr, byte);
    if (then_read) read_one();
    log.trim(position);
  }
  while (read_one()) {
  }
  RC_ASSERT(read == written);
}

TEST(OutputLog, AccountsForEveryByteThatItDrops) {
  OutputLog log;
  for (int i = 0; i < 1000; ++i) log.append(0, std::string(10'000, 'x'));
  log.trim({0, 0});
  EXPECT_GE(log.memory(), 10'000'000U);
  log.trim(log.end());
  EXPECT_LE(log.memory(), OutputLog::kKeptBytes);

  OutputLog::Position position{};
  std::uint64_t total = 0;
  while (const auto output = log.read(position, log.end())) {
    total += output->dropped + output->bytes.size();
  }
  EXPECT_EQ(total, 10'000'000U);
}

}  // namespace
}  // namespace sandfork::exec
