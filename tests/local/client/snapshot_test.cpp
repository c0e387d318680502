// What only the local provider promises about snapshots.
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

using LocalSnapshot = OwnStore;

TEST_F(LocalSnapshot, OfARunningSandboxStoresOnlyWhatChanged) {
  const Sandbox sandbox = create();
  sandbox.processes().start({"/probe", "sleep"});
  for (int i = 0; i < 200; ++i)
    sandbox.files().write(std::to_string(i % 10) + "/" + std::to_string(i), "old");
  sandbox.snapshot();
  sandbox.files().write("3/13", "new");
  sandbox.files().remove("4/14");
  const Snapshot snapshot = sandbox.snapshot();

  std::vector<std::string> stored;
  const fs::path tree = layer_of("snapshots" / fs::path(snapshot.id)) / "tree";
  for (const auto& entry : fs::recursive_directory_iterator(tree)) {
    if (!entry.is_directory()) stored.push_back(entry.path().lexically_relative(tree));
  }
  EXPECT_THAT(stored, testing::UnorderedElementsAre("workspace/3/13", "workspace/4/14"));
}

TEST_F(LocalSnapshot, SeesAChangeWithinOneTickOfTheClock) {
  const Sandbox sandbox = create();
  Process editor = sandbox.processes().start({"/editor"}, {.open_stdin = true});
  std::vector<Snapshot> snapshots;
  for (int i = 0; i < 100; ++i) {
    editor.write("write file " + std::to_string(1000 + i) + "\n");
    ASSERT_TRUE(editor.read());
    snapshots.push_back(sandbox.snapshot());
  }
  for (std::size_t i = 0; i < snapshots.size(); i += 3) {
    EXPECT_EQ(create({.from = snapshots[i]}).files().read("file"), std::to_string(1000 + i));
  }
}

TEST_F(LocalSnapshot, FreezesAProcessThatADebuggerTraces) {
  const Sandbox sandbox = create_sandbox({.provider = local()});
  sandbox.files().upload(built_program("sandfork-probe"), "/probe");
  for (const std::string blocked : {"", "signal.SIGURG"}) {
    Process debugger = sandbox.processes().start(
        {"/probe", "trace", "/usr/bin/python3", "-c",
         "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [" + blocked +
             "]); log = os.open('log', os.O_WRONLY | os.O_CREAT); print(flush=True)\nwhile "
             "os.write(log, b'x'): pass"});
    ASSERT_TRUE(debugger.read());
    sandbox.pause();
    const std::uint64_t size = sandbox.fork().at(0).files().stat("log").size;
    EXPECT_EQ(sandbox.fork().at(0).files().stat("log").size, size);
    sandbox.resume();
    EXPECT_TRUE(eventually([&] { return sandbox.files().stat("log").size > size + 1000; }));
    debugger.kill();
    sandbox.files().remove("log");
  }
}

TEST_F(LocalSnapshot, RenameAssistCanBeTurnedOffAndIsInherited) {
  const Sandbox source = create({.rename_assist = false});
  source.files().mkdir("old");
  const Snapshot snapshot = source.snapshot();
  const RunOptions rename{.input = "rename old new\n"};
  EXPECT_EQ(output_of(source, {"/editor"}, rename), "EXDEV\n");
  EXPECT_EQ(output_of(create({.from = snapshot}), {"/editor"}, rename), "EXDEV\n");
  EXPECT_EQ(output_of(create({.from = snapshot, .rename_assist = true}), {"/editor"}, rename),
            "ok\n");
}

TEST_F(LocalSnapshot, AnExportMovesToAnotherStoreUnlessItIsDamaged) {
  const Sandbox sandbox = create({.limits = {.pids = 9}});
  sandbox.files().write("file", "text");
  provider.export_snapshot(sandbox.snapshot({.name = "saved"}), scratch / "export");
  EXPECT_THAT(run_on_host("tar -tf " + (scratch / "export").string()).out,
              HasSubstr("./workspace/file\n"));
  std::string notice;
  EXPECT_EQ(
      provider
          .import_snapshot(scratch / "export",
                           {.on_progress = [&](const Progress& said) { notice += said.text; }})
          .name,
      "");
  EXPECT_THAT(notice, HasSubstr("'saved' is taken"));
  EXPECT_EQ(create({.from = provider.import_snapshot(scratch / "export", {.name = "again"})})
                .info()
                .limits.pids,
            9U);

  const std::string bytes = read_host_file(scratch / "export");
  std::vector<std::string> damaged{bytes.substr(0, bytes.size() / 2),
                                   bytes.substr(0, bytes.size() - 79), bytes + "x",
                                   read_host_file(scratch / "image.tar"), ""};
  for (std::size_t at = 0; at < bytes.size(); at += bytes.size() / 20)
    damaged.emplace_back(bytes).at(at) ^= 4;
  for (const std::string& bad : damaged) {
    write_host_file(scratch / "bad", bad);
    EXPECT_FAILS(invalid_input, "bad", provider.import_snapshot(scratch / "bad"));
  }
  EXPECT_EQ(provider.list_snapshots().size(), 3U);
}

TEST_F(LocalSnapshot, ChainsGrowPastTheKernelsLimitOnLayers) {
  for (const bool is_running : {false, true}) {
    const Sandbox sandbox = create();
    if (is_running) sandbox.processes().start({"/probe", "sleep"});
    std::vector<Snapshot> snapshots;
    while (snapshots.size() < 520) {
      sandbox.files().write(std::to_string(snapshots.size()), "");
      snapshots.push_back(sandbox.snapshot());
    }
    for (const std::size_t index : {0U, 15U, 16U, 17U, 300U, 519U}) {
      EXPECT_EQ(create({.from = snapshots[index]}).files().list(".").size(), index + 1);
    }
  }
}

TEST_F(LocalSnapshot, MergingFreesWhatDeletedSnapshotsHeld) {
  const Sandbox sandbox = create();
  EXPECT_TRUE(eventually([&] {
    for (int i = 0; i < 60; ++i) {
      sandbox.files().write("file", std::to_string(i));
      provider.delete_snapshot(sandbox.snapshot());
    }
    provider.collect_garbage();
    return listing("layers").size() < 40;
  }));
  EXPECT_EQ(sandbox.files().read("file"), "59");
}

TEST_F(LocalSnapshot, AMergeLeavesWhatIsMountedUntilItIsUnmounted) {
  const Sandbox source = create();
  for (int i = 0; i < 15; ++i) {
    source.files().write("dir/" + std::to_string(i), "text");
    source.fork();
  }
  // Background maintenance merges these 16 layers just after the fork has mounted them.
  source.files().write("last", "text");
  std::optional no_merges = Lock::acquire(AT_FDCWD, in_store("layers"));
  const Sandbox reader = std::move(source.fork().at(0));
  no_merges.reset();
  ASSERT_TRUE(eventually([&] {
    source.fork();
    return listing("retired").size() == 16;
  }));
  provider.collect_garbage();
  for (int i = 0; i < 15; ++i) EXPECT_EQ(reader.files().read("dir/" + std::to_string(i)), "text");
  reader.stop();
  provider.collect_garbage();
  EXPECT_THAT(listing("retired"), IsEmpty());
  reader.start();
  EXPECT_EQ(reader.files().list("dir").size(), 15U);
}

TEST_F(LocalSnapshot, OfATreeThatIsTooDeepFailsAndThaws) {
  const Sandbox sandbox = create();
  Process editor = sandbox.processes().start({"/editor"}, {.open_stdin = true});
  std::string path = "a";
  while (path.size() < 2100) path += "/a";
  sandbox.files().mkdir(path);
  EXPECT_FAILS(exhausted, "1024 deep, at '/workspace/a/a", sandbox.snapshot());
  editor.write("remove a\n");
  ASSERT_TRUE(editor.read());
  EXPECT_NO_THROW(sandbox.snapshot());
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
