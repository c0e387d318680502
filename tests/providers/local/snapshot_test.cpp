// What only the local provider promises about snapshots.
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

using LocalSnapshot = OwnStore;

TEST_F(LocalSnapshot, IsRefusedWhileAProcessRuns) {
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start({"/probe", "sleep"});
  EXPECT_FAILS(conflict, process.id(), sandbox.snapshot());
  EXPECT_FALSE(sandbox.processes().list().at(0).exit);
  EXPECT_THAT(provider.list_snapshots(), IsEmpty());
  process.kill();
  EXPECT_NO_THROW(sandbox.snapshot());
}

TEST_F(LocalSnapshot, IsRefusedDuringATransfer) {
  const Sandbox sandbox = create();
  int calls = 0;
  sandbox.files().write("file", [&](std::span<char> buffer) {
    EXPECT_FAILS(conflict, "transfer", sandbox.snapshot());
    return ++calls < 3 ? buffer.size() : 0;
  });
  EXPECT_GT(sandbox.fork().at(0).files().stat("file").size, 0U);
}

TEST_F(LocalSnapshot, NeverMistakesAFinishedCallForALiveOne) {
  const Sandbox sandbox = create();
  for (int i = 0; i < 100; ++i) {
    sandbox.files().write("file", "text");
    ASSERT_NO_THROW(sandbox.snapshot());
    output_of(sandbox, {"/probe", "cat", "file"});
    ASSERT_NO_THROW(sandbox.snapshot());
  }
}

TEST_F(LocalSnapshot, StopsClearlyAtTheKernelsLayerLimit) {
  const Sandbox sandbox = create();
  Snapshot last;
  for (int layer = 2; layer <= 500; ++layer) {
    sandbox.files().write(std::to_string(layer), "");
    last = sandbox.snapshot();
  }
  sandbox.files().write("unsaved", "text");
  EXPECT_FAILS(exhausted, "500 layers", sandbox.snapshot());
  EXPECT_EQ(sandbox.files().read("unsaved"), "text");
  EXPECT_EQ(create({.from = last}).files().list(".").size(), 499U);
}

TEST_F(LocalSnapshot, CopiesNoDataAndAddsNoLayerIfNothingRan) {
  const Sandbox sandbox = create();
  sandbox.files().write("file", "text");
  const fs::path layer = fs::read_symlink(in_store("sandboxes") / sandbox.id() / "base");
  for (const Snapshot& snapshot : {sandbox.snapshot(), sandbox.snapshot()}) {
    EXPECT_EQ(fs::read_symlink(in_store("snapshots") / snapshot.id / "base"), layer);
  }
}

TEST_F(LocalSnapshot, KeepsTheLogsOfProcesses) {
  const Sandbox sandbox = create();
  sandbox.files().write("file", "text");
  Process process = sandbox.processes().start({"/probe", "cat", "file"});
  process.wait();
  sandbox.snapshot();
  EXPECT_EQ(process.logs().at(0).bytes, "text");
}

TEST_F(LocalSnapshot, OneThatMissedItsFlushIsNeverRestored) {
  const Snapshot snapshot = create().snapshot({.sync = true});
  const fs::path layer =
      in_store("layers") / fs::read_symlink(in_store("snapshots") / snapshot.id / "base");
  ASSERT_TRUE(eventually([&] { return listing("unflushed").empty(); }));
  fs::remove(layer / "sealed");
  fs::create_symlink("an-earlier-boot", layer / "sealed");
  EXPECT_NO_THROW(create({.from = snapshot}));

  ASSERT_TRUE(fs::remove(layer / "flushed"));
  EXPECT_FAILS(damaged, "the machine stopped", create({.from = snapshot}));
}

TEST_F(LocalSnapshot, LayersGoWithTheirLastUser) {
  const Sandbox source = create();
  source.files().write("file", "text");
  const Snapshot snapshot = source.snapshot();
  const Sandbox copy = create({.from = snapshot});
  source.destroy();
  provider.delete_snapshot(snapshot);
  provider.delete_image("tiny");
  ASSERT_TRUE(eventually([&] { return listing("trash").empty(); }));
  copy.stop();
  copy.start();
  EXPECT_EQ(output_of(copy, {"/probe", "cat", "file"}), "text");
  copy.destroy();
  EXPECT_TRUE(holds_only_images());
}

}  // namespace
}  // namespace sandfork::test
