// What programs in a sandbox can notice of a diff, of a snapshot, and of a snapshot that failed.
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <future>
#include <thread>

#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class SideEffects : public OwnStore {
 protected:
  static std::string edit(const Sandbox& sandbox, const std::string& edits) {
    return output_of(sandbox, {"/editor"}, {.input = edits, .user = "root"});
  }

  /// Looks for a System V message queue, or makes it.
  static std::string get_queue(const Sandbox& sandbox, int flags = 0) {
    return output_of(sandbox, {"/probe", "syscall", std::to_string(SYS_msgget), "7",
                               std::to_string(flags | 0600)});
  }

  /// Checks that hard links, IPC objects and layers are the same after the action.
  void expect_none(const std::function<void(const Sandbox&)>& action) const {
    const Sandbox sandbox = create({.detached = true});
    edit(sandbox, "write a 1\nlink a b\n");
    get_queue(sandbox, IPC_CREAT);
    const fs::path layer = layer_of("sandboxes" / fs::path(sandbox.id()));
    action(sandbox);
    edit(sandbox, "append a 2\n");
    EXPECT_EQ(sandbox.files().read("b"), "12");
    EXPECT_EQ(get_queue(sandbox), "ok");
    EXPECT_EQ(layer_of("sandboxes" / fs::path(sandbox.id())), layer);
  }

  static std::vector<std::string> paths_of(const std::vector<Change>& changes) {
    std::vector<std::string> paths;
    paths.reserve(changes.size());
    for (const Change& change : changes) paths.push_back(change.path);
    return paths;
  }
};

TEST_F(SideEffects, ReportsHaveNone) {
  expect_none([&](const Sandbox& sandbox) {
    const std::size_t layers = listing("layers").size();
    const DiffOptions options{.patch = true, .paths = {"/workspace/b"}};
    EXPECT_THAT(sandbox.diff(options).at(0).patch, HasSubstr("+1"));
    Process process = sandbox.processes().start({"/probe", "sleep"});
    EXPECT_THAT(sandbox.diff(options).at(0).patch, HasSubstr("+1"));
    sandbox.pause();
    EXPECT_THAT(sandbox.diff(options).at(0).patch, HasSubstr("+1"));
    EXPECT_EQ(sandbox.info().status, SandboxStatus::paused);
    sandbox.resume();
    process.kill();
    sandbox.usage();
    provider.disk_usage();
    provider.check();
    EXPECT_EQ(listing("layers").size(), layers);
  });
}

TEST_F(SideEffects, ADiffOfAStoppedSandboxHasNone) {
  const Sandbox sandbox = create({.detached = true});
  edit(sandbox, "write a 1\nlink a b\n");
  sandbox.stop();
  EXPECT_THAT(paths_of(sandbox.diff()), testing::Contains("/workspace/b"));
  EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
  sandbox.start();
  edit(sandbox, "append a 2\n");
  EXPECT_EQ(sandbox.files().read("b"), "12");
}

TEST_F(SideEffects, ADiffSeesOneInstantWhileCommandsComeAndGo) {
  const Sandbox sandbox = create();
  const Snapshot empty = sandbox.snapshot();
  edit(sandbox, "mkdir a\nmkdir z\nwrite a/token text\n");
  std::string moves;
  for (int i = 0; i < 50; ++i) moves += "rename a/token z/token\nrename z/token a/token\n";
  auto mover = std::async(std::launch::async, [&] {
    for (int i = 0; i < 40; ++i) edit(sandbox, moves);
  });
  const auto look = [&] {
    do {
      EXPECT_EQ(sandbox.diff({.since = empty, .patch = true}).size(), 3U);
    } while (mover.wait_for(0s) != std::future_status::ready);
  };
  auto second = std::async(std::launch::async, look);
  look();
  second.get();
  mover.get();
}

TEST_F(SideEffects, ASnapshotThatFailsHasNone) {
  expect_none([&](const Sandbox& sandbox) {
    // Without this folder, the snapshot fails at its very last step.
    fs::rename(in_store("names/snapshots"), in_store("names/away"));
    EXPECT_FAILS(not_found, "names/snapshots", sandbox.snapshot({.name = "saved"}));
    fs::rename(in_store("names/away"), in_store("names/snapshots"));
  });
}

TEST_F(SideEffects, AForkThatFailsHasNone) {
  expect_none([&](const Sandbox& sandbox) {
    const std::stop_source stop;
    stop.request_stop();
    EXPECT_FAILS(cancelled, "", sandbox.fork({.stop = stop.get_token()}));
  });
}

TEST_F(SideEffects, AForkThatFailsLeavesEarlierCopiesAlone) {
  const std::stop_source stop;
  stop.request_stop();
  const Sandbox sandbox = create();
  edit(sandbox, "write a 1\n");
  const Sandbox copy = std::move(sandbox.fork().at(0));
  EXPECT_FAILS(cancelled, "", sandbox.fork({.stop = stop.get_token()}));
  edit(sandbox, "append a 2\n");
  const Snapshot snapshot = sandbox.snapshot();
  EXPECT_FAILS(cancelled, "", sandbox.fork({.stop = stop.get_token()}));
  edit(sandbox, "append a 3\n");
  EXPECT_EQ(copy.files().read("a"), "1");
  EXPECT_EQ(create({.from = snapshot}).files().read("a"), "12");
}

TEST_F(SideEffects, IpcObjectsOutlastASnapshotButNotARollback) {
  const Sandbox sandbox = create();
  get_queue(sandbox, IPC_CREAT);
  sandbox.snapshot();
  const Snapshot snapshot = sandbox.snapshot();
  EXPECT_EQ(get_queue(sandbox), "ok");
  EXPECT_EQ(get_queue(sandbox.fork().at(0)), "ENOENT");
  sandbox.rollback(snapshot);
  EXPECT_EQ(get_queue(sandbox), "ENOENT");
}

TEST_F(SideEffects, NoNameThatAUserPicksIsSpecial) {
  const std::string name = ".sandfork-0123456789abcdef";
  for (const std::string journal : {"write /.sandfork-rebuild x", "symlink /.sandfork-rebuild x"}) {
    const Sandbox sandbox = create();
    edit(sandbox, "mkdir old\nwrite old/file x\n");
    const Snapshot before = sandbox.snapshot();
    Watch watch = sandbox.files().watch(".");
    edit(sandbox, "write " + name + " text\nwrite last x\n" + journal + "\n");
    EXPECT_EQ(watch.read().at(0).path, name);

    const auto expected =
        ElementsAre("/.sandfork-rebuild", "/workspace/" + name, "/workspace/last");
    EXPECT_THAT(paths_of(sandbox.diff({.since = before})), expected);
    const Snapshot busy = sandbox.snapshot();
    EXPECT_THAT(paths_of(sandbox.diff({.since = before})), expected);
    provider.export_snapshot(busy, scratch / "export");
    const Sandbox copy = create({.from = provider.import_snapshot(scratch / "export")});
    EXPECT_EQ(edit(copy, "rename old new\n"), "ok\n");
    EXPECT_TRUE(copy.files().exists("/.sandfork-rebuild"));
    copy.files().download(".", scratch / "tree");
    copy.files().upload(scratch / "tree", "again");
    EXPECT_EQ(copy.files().read("again/" + name), "text");
  }
}

// No disk can be made to hold a write back on demand. So a mapping of ours, which the keeper cannot
// see, stands in for the data that lands after the file's time was set.
TEST_F(SideEffects, ASnapshotHasADirectWriteThatLandedAfterTheLastOne) {
  const Sandbox sandbox = create();
  edit(sandbox, "write data old\n");
  Process process = sandbox.processes().start({"/probe", "direct", "data"}, {.user = "root"});
  ASSERT_TRUE(process.read());
  const fs::path data = layer_of("sandboxes" / fs::path(sandbox.id())) / "tree/workspace/data";
  const Lock no_flushes = Lock::acquire(AT_FDCWD, in_store("unflushed"));
  auto* bytes = static_cast<char*>(
      ::mmap(nullptr, 3, PROT_WRITE, MAP_SHARED, open_at(AT_FDCWD, data, {O_RDWR}).get(), 0));
  ASSERT_NE(bytes, MAP_FAILED);
  *bytes = 'a';
  std::this_thread::sleep_for(20ms);  // A file that changed in this tick is compared in any case.
  sandbox.snapshot();
  *bytes = 'b';
  ::munmap(bytes, 3);
  EXPECT_EQ(create({.from = sandbox.snapshot()}).files().read("data"), "bld");
}

// This checks what the manual says about how older files differ from those on a plain disk.
TEST(OlderFiles, BehaveAsTheManualSays) {
  const Sandbox source = create_sandbox({.provider = local()});
  output_of(source, "echo old > single; echo old > linked; ln linked twin");
  const Sandbox copy = std::move(source.fork().at(0));
  for (const Sandbox* sandbox : {&source, &copy}) {
    EXPECT_EQ(output_of(*sandbox, {"python3", "-c", R"py(
import mmap, os, stat
for name in "single", "linked":
    reader, inode = os.open(name, os.O_RDONLY), os.stat(name).st_ino
    mapping = mmap.mmap(reader, 0, prot=mmap.PROT_READ)
    with open(name, "r+") as file: file.write("new")
    print(name, os.stat(name).st_ino == inode, os.read(reader, 3), mapping[:3])
print(open("twin").read(), end="")
os.mkfifo("fifo")
for kind in stat.S_IFCHR, stat.S_IFBLK:
    try: os.mknod("device", kind, os.makedev(1, 3))
    except PermissionError: print("refused")
)py"},
                        {.user = "root"}),
              "single True b'new' b'old'\nlinked False b'new' b'old'\nold\nrefused\nrefused\n");
  }
}

}  // namespace
}  // namespace sandfork::test
