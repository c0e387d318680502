// Tests that a live snapshot copies only what changed, and misses none of it.
#include <csignal>
#include <cstring>
#include <future>

#include "base/errors.hpp"
#include "local/snapshotter/live_fixture.hpp"

namespace sandfork::test {
namespace {

class LiveSnapshot : public BusySandbox {
 protected:
  /// On tmpfs, a snapshot compares every file, and one that fails leaves them all to be copied.
  void expect_exact_snapshot_without(const std::string& unchanged) const {
    const fs::path layer = layer_of("snapshots" / fs::path(expect_exact_snapshot().id));
    EXPECT_TRUE(!fs::exists(layer / "tree/workspace" / unchanged) || is_on(TMPFS_MAGIC));
  }

  /// Returns the lines that write this many files into a directory.
  static std::string writes_into(const std::string& dir, int count) {
    std::string lines = "mkdir " + dir + "\n";
    for (int file = 0; file < count; ++file)
      lines += "write " + dir + "/" + std::to_string(file) + " text\n";
    return lines;
  }

  /// A snapshot cannot trust the ctime of a file that was written in the same tick of the clock.
  static void await_next_tick() { std::this_thread::sleep_for(25ms); }

  static bool has_old_kernel() {
    return ::strverscmp(read_host_file("/proc/sys/kernel/osrelease").c_str(), "6.5") < 0;
  }

  /// Stops the snapshotter, and starts a snapshot that therefore stays in its first pass.
  std::future<Snapshot> begin_stalled_snapshot(const SnapshotOptions& options = {}) {
    expect_exact_snapshot();
    stalled_ = snapshotter_pid();
    EXPECT_GT(stalled_, 0);
    ::kill(stalled_, SIGSTOP);
    auto snapshot =
        std::async(std::launch::async, [this, options] { return source().snapshot(options); });
    EXPECT_EQ(snapshot.wait_for(100ms), std::future_status::timeout);
    return snapshot;
  }
  void signal_stalled(int number) const { ::kill(stalled_, number); }

 private:
  pid_t stalled_ = 0;
};

TEST_F(LiveSnapshot, AddsNoLayerIfNothingChanged) {
  must_edit("write file text\nopen file\nmap file\nfill large 1\nmap large\npoke - 1\nmkdir dir\n");
  const Snapshot first = source().snapshot();
  for (int round = 0; round < 3; ++round) {
    must_edit("open large\naccess dir\n");
    describe(source());
    EXPECT_EQ(layer_of("snapshots" / fs::path(source().snapshot().id)),
              layer_of("snapshots" / fs::path(first.id)));
  }
}

TEST_F(LiveSnapshot, LooksOnlyAtWhatItWasToldOf) {
  if (has_old_kernel()) GTEST_SKIP() << "changes are tracked from Linux 6.5 on";
  must_edit(writes_into("dir", 3));
  source().snapshot();
  std::this_thread::sleep_for(20ms);
  source().snapshot();
  // The kernel reports a change through this link to a folder that the snapshotter does not watch.
  const fs::path file = layer_of("sandboxes" / fs::path(source().id())) / "tree/workspace/dir/1";
  run_as_keeper("cd " + scratch.path().string() + "; ln " + file.string() +
                " link; echo unreported > link; rm link");
  must_edit("write dir/2 reported\n");
  const Sandbox copy = create({.from = source().snapshot()});
  EXPECT_EQ(copy.files().read("dir/1"), "text");
  EXPECT_EQ(copy.files().read("dir/2"), "reported");
}

TEST_F(LiveSnapshot, UsesNoneOfTheInotifyQuota) {
  if (has_old_kernel()) GTEST_SKIP() << "changes are tracked from Linux 6.5 on";
  must_edit(writes_into("dir", 3));
  source().snapshot();
  std::string kinds;
  for (const auto& fd :
       fs::directory_iterator("/proc/" + std::to_string(snapshotter_pid()) + "/fdinfo"))
    kinds += read_host_file(fd);
  EXPECT_THAT(kinds, HasSubstr("fanotify"));
  EXPECT_THAT(kinds, Not(HasSubstr("inotify")));
}

TEST_F(LiveSnapshot, ASandboxThatIsNeverSnapshottedHasNoSnapshotter) {
  must_edit(writes_into("dir", 3));
  EXPECT_EQ(snapshotter_pid(), 0);
  source().snapshot();
  EXPECT_NE(snapshotter_pid(), 0);
  source().stop();
  EXPECT_TRUE(eventually([&] { return snapshotter_pid() == 0; }));
}

TEST_F(LiveSnapshot, SeesAWriteToAFileThatWasFirstFoundInARemovedDirectory) {
  must_edit("mkdir dir\nwrite dir/file old\nlink dir/file file\naccess file\nremove dir\n");
  expect_exact_snapshot();
  must_edit("append file new\n");
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, SeesAWriteThroughATemporaryLink) {
  must_edit("write lower old\n");
  start({.from = source().snapshot()});
  must_edit("append lower copied\nwrite upper old\n");
  for (const std::string name : {"lower", "upper"}) {
    expect_exact_snapshot();
    must_edit("mkdir dir\nlink " + name + " dir/link\nappend dir/link new\nremove dir\n");
  }
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, SeesSuchAWriteAfterTheKernelHasDroppedTheFileFromItsCache) {
  if (is_on(TMPFS_MAGIC)) GTEST_SKIP() << "tmpfs never drops a name from its cache";
  start({.limits = {.memory = std::uint64_t{16} << 20U}});
  if (source().usage().enforcement.at("memory") != "cgroup")
    GTEST_SKIP() << "this user has no memory cgroup, in which the kernel could be made to reclaim";
  must_edit("write file old\n");
  expect_exact_snapshot();
  must_edit("mkdir dir\nlink file dir/link\nmiss name 150000\nappend dir/link new\nremove dir\n");
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, SeesWritesInADirectoryThatBecameTooBusyToWatch) {
  must_edit(writes_into("dir", 5));
  for (int round = 0; round < 3; ++round) {
    expect_exact_snapshot();
    must_edit("flood dir/flood 200\n");
    std::this_thread::sleep_for(50ms);
    must_edit("append dir/" + std::to_string(round) + " new\n");
  }
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, HasEveryPageOfDirectWritesThatWereInFlightDuringTheLastOne) {
  must_edit("fill large 0\n");
  for (int round = 1; round <= 20 && !HasFailure(); ++round) {
    // In odd rounds the file stays open, and in even ones only the kernel has it.
    must_edit((round % 2 == 1 ? "open large\n"s : "release -\n"s) + "submit large 40\n");
    source().snapshot();
    must_edit("await\n");
    const Snapshot snapshot = source().snapshot();
    // The source's cache might have stale pages too, so the file is read from the disk.
    const std::string cached = describe(source());
    must_edit("uncache large\n");
    EXPECT_EQ(describe(source()), cached) << round;
    EXPECT_EQ(describe(snapshot), cached) << round;
  }
}

TEST_F(LiveSnapshot, TheSandboxRunsAndTheKeeperAnswersDuringTheCopy) {
  std::atomic<int> reports = 0;
  auto snapshot = begin_stalled_snapshot({.on_progress = [&](const Progress&) { ++reports; }});
  must_edit("write file new\n");
  source().files().write("other", "new");
  EXPECT_EQ(output_of(source(), {"/probe", "cat", "file"}), "new");
  EXPECT_EQ(source().processes().list().size(), 1U);
  EXPECT_TRUE(eventually([&] { return reports > 0; }));
  signal_stalled(SIGCONT);
  EXPECT_EQ(describe(snapshot.get()), describe(source()));
}

TEST_F(LiveSnapshot, AStopOrRollbackWaitsForTheCopy) {
  const Snapshot empty = source().snapshot();
  must_edit("write file new\n");
  auto snapshot = begin_stalled_snapshot();
  auto rollback = std::async(std::launch::async, [&] { source().rollback(empty); });
  EXPECT_EQ(rollback.wait_for(100ms), std::future_status::timeout);
  signal_stalled(SIGCONT);
  rollback.get();
  EXPECT_EQ(create({.from = snapshot.get()}).files().read("file"), "new");
  EXPECT_FALSE(source().files().exists("file"));
}

TEST_F(LiveSnapshot, DestroyingTheSandboxEndsTheCopy) {
  auto snapshot = begin_stalled_snapshot();
  source().destroy();
  EXPECT_FAILS(not_found, "", snapshot.get());
}

TEST_F(LiveSnapshot, AKilledSnapshotterFailsOneSnapshotAndNoMore) {
  must_edit("write file old\n");
  auto snapshot = begin_stalled_snapshot();
  signal_stalled(SIGKILL);
  EXPECT_FAILS(unavailable, "was killed", snapshot.get());
  must_edit("write file new\n");
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, AFailedOneLosesNoChangeAndTheNextStillCopiesOnlyThose) {
  must_edit("write kept old\nwrite changed old\nwrite removed old\nfill large 1\n");
  await_next_tick();
  source().fork();
  must_edit("write changed new\nremove removed\npatch large 9\n" + writes_into("added", 1500));
  // This snapshot usually has a draft already when it meets the directories that are too deep.
  auto snapshot = std::async(std::launch::async, [&] { return source().snapshot(); });
  std::this_thread::sleep_for(10ms);
  std::string path = "z";
  while (path.size() < 2100) path += "/z";
  source().files().mkdir(path);
  succeeds([&] { snapshot.get(); });
  EXPECT_FAILS(exhausted, "1024 deep", source().snapshot());
  must_edit("remove z\n");
  expect_exact_snapshot_without("kept");
}

TEST_F(LiveSnapshot, ACancelledOneLeavesNothingAndLosesNoChange) {
  must_edit("write kept old\nwrite removed old\n");
  await_next_tick();
  std::stop_source stop;
  auto snapshot = begin_stalled_snapshot({.name = "cancelled", .stop = stop.get_token()});
  must_edit("remove removed\n" + writes_into("added", 1500));
  stop.request_stop();
  EXPECT_FAILS(cancelled, "", snapshot.get());
  signal_stalled(SIGCONT);
  for (const auto delay : {8ms, 20ms, 40ms}) {
    must_edit("fill large 1\nremove added\n" + writes_into("added", 1500));
    stop = {};
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(delay);
      stop.request_stop();
    });
    succeeds([&] { source().snapshot({.stop = stop.get_token()}); });
  }
  EXPECT_TRUE(eventually([&] { return listing("drafts").empty() && listing("trash").empty(); }));
  EXPECT_FALSE(provider.find_snapshot("cancelled"));
  must_edit("write other new\n");
  expect_exact_snapshot_without("kept");
}

TEST_F(LiveSnapshot, TheFailureOfOneNeverReachesTheNext) {
  auto snapshot = begin_stalled_snapshot({.name = "taken"});
  create().snapshot({.name = "taken"});
  signal_stalled(SIGKILL);
  EXPECT_FAILS(conflict, "is taken", snapshot.get());
  expect_exact_snapshot();
}

TEST_F(LiveSnapshot, ItsThreadsDoNotCountAgainstTheLimitOnProcesses) {
  // Init, and two commands with their supervisors.
  start({.limits = {.pids = 5}});
  auto snapshot = begin_stalled_snapshot();
  EXPECT_EQ(output_of(source(), {"/editor"}, {.input = "mkdir dir\n"}), "ok\n");
  signal_stalled(SIGCONT);
  snapshot.get();
}

}  // namespace
}  // namespace sandfork::test
