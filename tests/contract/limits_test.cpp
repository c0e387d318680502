// Tests the limits on memory, processes, CPU, disk and lifetime on every provider.
#include <cmath>

#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;

/// Holds that much memory for a while, so the test needs at most 400 MiB even if no limit works.
Command allocate(int mebibytes, int seconds) {
  return {"python3", "-c",
          "import time; a = b'x' * (" + std::to_string(mebibytes) + " << 20); time.sleep(" +
              std::to_string(seconds) + ")"};
}

TEST_P(Contract, ACommandKilledForMemorySaysSoAndTheSandboxLivesOn) {
  NEEDS_MODE(limits, full);
  const Sandbox sandbox = create({.limits = {.memory = 128 * kMebibyte}});
  Process bystander = start_until_ready(sandbox, "echo; cat");
  EXPECT_TRUE(sandbox.run(allocate(64, 1)).ok());
  const RunResult result = sandbox.run(allocate(400, 60));
  EXPECT_EQ(std::pair(result.exit_code, result.out_of_memory), std::pair(137, true));
  EXPECT_FALSE(sandbox.run("kill -9 $$").out_of_memory);
  EXPECT_EQ(sandbox.usage().memory_kills, 1U);
  bystander.close_stdin();
  EXPECT_TRUE(bystander.wait().ok());
  // Files are not memory, wherever they are.
  output_of(sandbox, "head -c 200M /dev/zero > /tmp/file");
}

TEST_P(Contract, ProcessesAreLimitedByDefaultAndOnRequest) {
  NEEDS_MODE(limits, full);
  const Command fork_up_to_100{"python3", "-c", R"py(
import os, signal
try:
    for count in range(101):
        if os.fork() == 0: os.closerange(0, 3); signal.pause()
except BlockingIOError: pass
print(count, flush=True); os.killpg(0, signal.SIGKILL)
)py"};
  const Sandbox plain = create();
  EXPECT_EQ(plain.run(fork_up_to_100).out, "100\n");
  const std::string tightest =
      "(ulimit -Hu; cat /sys/fs/cgroup/{,pids/}pids.max) | grep [0-9] | sort -n | head -1";
  EXPECT_LE(std::stoi(output_of(plain, {"bash", "-c", tightest})), 4097);

  const Sandbox limited = create({.limits = {.pids = 20}});
  const std::uint32_t idle = limited.usage().pids;
  for (const std::string user : {"user", "root"}) {
    ASSERT_TRUE(eventually([&] { return limited.usage().pids <= idle; }));
    // Python and its supervisor count too.
    EXPECT_NEAR(std::stoi(limited.run(fork_up_to_100, {.user = user}).out), 18 - idle, 1);
  }
}

TEST_P(Contract, ASandboxAtItsLimitOfProcessesCanBePausedAndSnapshotted) {
  NEEDS_MODE(limits, full);
  const Sandbox sandbox = create({.limits = {.pids = 16}});
  const std::uint32_t idle = sandbox.usage().pids;
  Process full = start_until_ready(sandbox, {"python3", "-c", R"py(
import os, signal
open("file", "w").write("kept")
try:
    for _ in range(50):
        if os.fork() == 0: break
except BlockingIOError:
    print(flush=True)
signal.pause()
)py"});
  EXPECT_FAILS(exhausted, "too many", sandbox.run("true"));
  EXPECT_EQ(sandbox.fork().at(0).files().read("file"), "kept");
  full.kill();
  EXPECT_TRUE(eventually([&] { return sandbox.usage().pids <= idle; }));
}

TEST_P(Contract, CpuTimeIsLimited) {
  NEEDS_MODE(limits, full);
  const Sandbox sandbox = create({.limits = {.cpus = 1}});
  // However slow the machine, a second of CPU takes no less than a second. A cgroup's slack is 0.1.
  const RunResult result = sandbox.run(R"sh(for i in 1 2; do python3 -c '
import os, time
try: os.sched_setaffinity(0, range(os.cpu_count()))
except PermissionError: pass
while time.process_time() < 0.6: pass' & done; wait)sh");
  EXPECT_EQ(result.err, "");
  EXPECT_GT(result.duration, 1s);
  EXPECT_TRUE(eventually([&] { return sandbox.usage().cpu_time > 1100ms; }));
}

TEST_P(Contract, DiskIsLimitedAcrossSnapshotsAndCanBeFreed) {
  NEEDS_MODE(disk_limit, full);
  const Sandbox sandbox = create({.limits = {.disk = 20 * kMebibyte}});
  output_of(sandbox, "head -c 15M /dev/zero > first");
  snapshot_of(sandbox);
  EXPECT_NEAR(static_cast<double>(sandbox.usage().disk), 15.0 * kMebibyte, 0.1 * kMebibyte);
  EXPECT_TRUE(sandbox.run("head -c 10M /dev/zero > second; sleep 60").out_of_disk);
  EXPECT_TRUE(sandbox.run("echo more > third").out_of_disk);
  EXPECT_FAILS(exhausted, "third", sandbox.files().write("third", "more"));

  output_of(sandbox, "rm first second");
  output_of(sandbox, "echo more > third");
  EXPECT_TRUE(sandbox.run("head -c 100M /dev/zero > one").out_of_disk);
  EXPECT_LE(sandbox.files().stat("one").size, 20 * kMebibyte);
  output_of(sandbox, "sleep 0.2; rm one");
  const std::uint64_t before = sandbox.usage().disk;
  // This copies the file into the writable layer.
  output_of(sandbox, "sudo chmod 755 /usr/bin/bash");
  EXPECT_GT(sandbox.usage().disk, before + (kMebibyte / 2));
  EXPECT_TRUE(
      sandbox.run("exec 3> a 4> b; rm a b; head -c 15M /dev/zero | tee /dev/fd/3 >&4; sleep 60")
          .out_of_disk);
}

TEST_P(Contract, ALifetimeEndsWithNoClientPresentWhateverTheState) {
  NEEDS(ttl);
  const auto brief = [&] { return create({.limits = {.ttl = 5s}, .detached = true}); };
  brief();
  if (has(Capability::pause)) brief().pause();
  if (has(Capability::stop)) brief().stop();
  const Sandbox lasting = create({.limits = {.ttl = 30min}});
  EXPECT_TRUE(eventually([&] { return ours().size() == 1; }));
  EXPECT_EQ(lasting.info().limits.ttl, 30min);
}

TEST_P(Contract, ARestoreInheritsLimitsOneByOne) {
  NEEDS_MODE(limits, full);
  const Snapshot snapshot =
      snapshot_of(create({.limits = {.memory = 128 * kMebibyte, .pids = 50}}));
  const Sandbox copy = create({.from = snapshot, .limits = {.pids = 60}});
  EXPECT_EQ(copy.info().limits.pids, 60U);
  copy.stop();
  copy.start();
  EXPECT_TRUE(copy.run(allocate(400, 60)).out_of_memory);
}

TEST_P(Contract, ALimitOutOfRangeIsRefused) {
  EXPECT_FAILS(invalid_input, "CPUs", create({.limits = {.cpus = std::nan("")}}));
  EXPECT_FAILS(invalid_input, "16M", create({.limits = {.memory = 512}}));
  EXPECT_FAILS(invalid_input, "processes", create({.limits = {.pids = 0}}));
  EXPECT_FAILS(invalid_input, "disk", create({.limits = {.disk = 0}}));
  EXPECT_FAILS(invalid_input, "lifetime", create({.limits = {.ttl = 0s}}));
}

}  // namespace
}  // namespace sandfork::test
