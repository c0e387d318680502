// Tests how live snapshots store large files, and that deleted snapshots give their space back.
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "api/state.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "local/snapshotter/live_fixture.hpp"

namespace sandfork::test {
namespace {

class LargeFiles : public BusySandbox {
 protected:
  struct Saved {
    Snapshot snapshot;
    std::string description;
  };

  void SetUp() override {
    BusySandbox::SetUp();
    const auto temporary = [&] { return open_at(AT_FDCWD, home, {O_RDWR | O_TMPFILE, 0600}); };
    if (::ioctl(temporary().get(), FICLONE, temporary().get()) == 0)
      GTEST_SKIP() << "this filesystem shares blocks, so the store has no block deltas";
    empty_ = bytes_in_store();
    must_edit("mkdir dir\nfill dir/large 0\n");
  }

  Saved change_and_save(const std::string& operation = "patch") {
    must_edit(operation + " dir/large " + std::to_string(++changes_ * 37) + "\n");
    Snapshot snapshot = source().snapshot();
    return {std::move(snapshot), describe(source())};
  }

  /// Returns how many times the store could hold the large file, in the space that it has added.
  double copies_in_store() const { return (bytes_in_store() - empty_) / (5 << 20); }
  ::testing::AssertionResult comes_to_hold_less_than(double copies) const {
    if (eventually([&] { return copies_in_store() < copies; }))
      return ::testing::AssertionSuccess();
    const std::string large_files = "find " + home.string() + " -size +1M -path '*/dir/large'";
    return ::testing::AssertionFailure() << "the store holds " << copies_in_store() << " copies:\n"
                                         << run_on_host(large_files).out;
  }

 private:
  double bytes_in_store() const {
    double bytes = 0;
    for (const DiskUsage& usage : provider.disk_usage()) bytes += static_cast<double>(usage.bytes);
    return bytes;
  }

  double empty_ = 0;
  int changes_ = 0;
};

TEST_F(LargeFiles, ManyVersionsTakeTheSpaceOfTwo) {
  std::vector<Saved> all;
  while (all.size() < 40) all.push_back(change_and_save());
  // The sandbox has the third copy.
  EXPECT_TRUE(comes_to_hold_less_than(3.5));
  EXPECT_GT(copies_in_store(), 3);
  for (const Saved& saved : all) EXPECT_EQ(describe(saved.snapshot), saved.description);
  EXPECT_TRUE(comes_to_hold_less_than(3.5));
}

TEST_F(LargeFiles, TheNewestVersionNeedsNoRebuildingEvenAfterAMerge) {
  change_and_save();
  const Saved saved = change_and_save();
  const std::vector<std::string> copies = listing("copies");
  ASSERT_EQ(copies.size(), 1U);
  const fs::path file = in_store("copies") / copies[0] / "tree/workspace/dir/large";
  run_as_keeper("ln " + file.string() + " " + (scratch / "same").string());
  provider.delete_snapshot(saved.snapshot);
  Snapshot newest;
  ASSERT_TRUE(eventually([&] {
    for (int round = 0; round < 20; ++round) {
      must_edit("append small text\n");
      provider.delete_snapshot(newest = source().snapshot());
    }
    provider.collect_garbage();
    return listing("layers").size() < 18;
  }));
  newest = source().snapshot();
  source().destroy();
  provider.collect_garbage();
  // Only the copy that was there all along has two names.
  EXPECT_THAT(describe(newest), HasSubstr(" 2 5242880 "));
}

TEST_F(LargeFiles, AForkKeepsItsVersionWhileNewerOnesAreStored) {
  change_and_save();
  const Saved saved = change_and_save();
  const Sandbox fork = create({.from = saved.snapshot});
  for (int round = 0; round < 3; ++round) change_and_save();
  provider.collect_garbage();
  EXPECT_EQ(describe(fork), saved.description);
  fork.destroy();
  EXPECT_TRUE(comes_to_hold_less_than(3.2));
}

TEST_F(LargeFiles, AnOlderVersionServesEveryUseOfASnapshot) {
  const Saved first = change_and_save();
  const Saved older = change_and_save("punch");
  const Saved newest = change_and_save("resize");
  const auto changes = provider.diff(older.snapshot, {.since = first.snapshot});
  ASSERT_EQ(changes.size(), 1U);
  EXPECT_EQ(changes[0].path, "/workspace/dir/large");

  const std::string content = create({.from = older.snapshot}).files().read("dir/large");
  provider.export_snapshot(older.snapshot, scratch / "export");
  EXPECT_TRUE(
      create({.from = provider.import_snapshot(scratch / "export")}).files().read("dir/large") ==
      content);
  source().rollback(older.snapshot);
  EXPECT_EQ(describe(source()), older.description);
  source().stop();
  source().start();
  EXPECT_EQ(describe(source().snapshot()), older.description);
  EXPECT_EQ(describe(newest.snapshot), newest.description);
}

TEST_F(LargeFiles, ACopyFromBeforeARestartIsNotTrusted) {
  change_and_save();
  const Saved saved = change_and_save();
  const fs::path copy = in_store("copies") / listing("copies").at(0);
  run_as_keeper("echo lost > " + (copy / "tree/workspace/dir/large").string());
  fs::rename(copy, fs::path(copy).replace_extension("another-boot"));
  EXPECT_EQ(describe(saved.snapshot), saved.description);
  EXPECT_TRUE(eventually([&] { return listing("copies").empty(); }));
}

TEST_F(LargeFiles, ADamagedDeltaIsReportedAndNeverRestored) {
  change_and_save();
  const Saved saved = change_and_save();
  const fs::path deltas = layer_of("snapshots" / fs::path(saved.snapshot.id)) / "deltas";
  run_as_keeper("truncate --size 5000 " + deltas.string() + "/*");
  EXPECT_FAILS(damaged, "a large file of the layer", create({.from = saved.snapshot}));
}

TEST_F(LargeFiles, SnapshotsThatReplaceEachOtherKeepNoOldVersions) {
  for (const char* operation : {"fill", "patch", "fill"}) {
    Saved latest = change_and_save(operation);
    for (int round = 0; round < 20; ++round) {
      provider.delete_snapshot(std::exchange(latest, change_and_save(operation)).snapshot);
      ASSERT_TRUE(comes_to_hold_less_than(3.6)) << operation;
    }
    EXPECT_EQ(describe(latest.snapshot), latest.description);
    provider.delete_snapshot(latest.snapshot);
  }
  provider.collect_garbage();
  EXPECT_LT(copies_in_store(), 2.6);
}

TEST_F(LargeFiles, PruningThatAReaderCutShortIsFinishedLater) {
  const Snapshot whole = change_and_save().snapshot;
  const fs::path oldest = layer_of("snapshots" / fs::path(whole.id));
  provider.delete_snapshot(whole);
  for (int round = 0; round < 3; ++round) provider.delete_snapshot(change_and_save().snapshot);
  provider.collect_garbage();
  ASSERT_TRUE(fs::exists(oldest / "pruned"));

  std::optional reader = Lock::share(AT_FDCWD, oldest / "holders");
  change_and_save("fill");
  provider.collect_garbage();
  EXPECT_TRUE(fs::exists(oldest / "tree/workspace/dir/large"));
  reader.reset();
  provider.collect_garbage();
  EXPECT_FALSE(fs::exists(oldest / "tree/workspace/dir/large"));
}

TEST_F(LargeFiles, IdleSnapshotsThatReplaceEachOtherKeepNoOldVersionsEither) {
  editor().kill();
  Snapshot latest = source().snapshot();
  for (int round = 1; round < 8; ++round) {
    output_of(source(), {"/editor"}, {.input = "patch dir/large " + std::to_string(round) + "\n"});
    provider.delete_snapshot(std::exchange(latest, source().snapshot()));
  }
  EXPECT_TRUE(comes_to_hold_less_than(2.3));
  EXPECT_EQ(describe(latest), describe(source()));
}

TEST_F(LargeFiles, AFailedForkDoesNotMakeALayerWithDeltasWritable) {
  change_and_save();
  const Saved saved = change_and_save();
  const Sandbox sandbox = create({.from = saved.snapshot});
  SandboxDriver& driver = *Internals::state_of(sandbox).driver;
  ASSERT_TRUE(eventually([&] {
    sandbox.files().write("/small", "text");
    provider.delete_snapshot(driver.temporary_snapshot({}));
    std::this_thread::sleep_for(50ms);
    return fs::exists(layer_of("sandboxes" / fs::path(sandbox.id())) / "deltas");
  }));
  provider.collect_garbage();
  driver.undo_temporary_snapshot();
  sandbox.processes().start({"/probe", "sleep"});
  EXPECT_EQ(describe(sandbox.snapshot()), saved.description);
}

// The fork's stack is merged, so that the fork no longer holds the layer which it has mounted.
TEST_F(LargeFiles, ALayerThatAMergeLeftMountedIsNotPruned) {
  must_edit("remove dir/large\nwrite file old\n");
  const Snapshot shared = source().snapshot();
  const Sandbox between = create({.from = shared});
  std::optional no_merges = Lock::acquire(AT_FDCWD, in_store("layers"));
  for (int round = 0; round < 16; ++round) {
    between.files().write("other", std::to_string(round));
    between.fork();
  }
  const Sandbox fork = create({.from = between.snapshot()});
  no_merges.reset();
  ASSERT_TRUE(eventually([&] {
    between.snapshot();
    std::this_thread::sleep_for(100ms);
    return !listing("retired").empty();
  }));
  between.destroy();
  for (const Snapshot& snapshot : provider.list_snapshots()) provider.delete_snapshot(snapshot);
  must_edit("write file new\n");
  source().snapshot();
  provider.collect_garbage();
  EXPECT_EQ(fork.files().read("file"), "old");
}

}  // namespace
}  // namespace sandfork::test
