// Tests what snapshots and forks preserve on every provider.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kMakeAwkwardFiles = R"sh(set -e
  mkdir -p empty deep/er; echo text > 'a b'; echo more > $'new\nline\xff'; ln 'a b' deep/er/twin
  chown 12:34 'a b'; chmod 4751 'a b'; chmod 2700 deep; ln -s nowhere dangling; chown -h 56 dangling
  mkfifo fifo; truncate -s 1G sparse; echo end >> sparse
  truncate -s 1M hole; python3 -c 'import os, struct; os.setxattr("empty", "user.note", b"kept")
entries = [(1, 7, -1), (2, 5, 77), (4, 5, -1), (16, 5, -1), (32, 0, -1)]
os.setxattr("deep", "system.posix_acl_default", b"\2\0\0\0" + b"".join(struct.pack("HHi", *e) for e in entries))'
  touch -h -d @1234.123456789 'a b' dangling empty
  rm /etc/issue; rm -r /etc/apt /etc/skel; mkdir /etc/apt; echo only > /etc/apt/new
  echo t > /tmp/file; echo s > /dev/shm/file; chmod 751 /)sh";

constexpr const char* kDescribeFiles = R"sh(
  find /workspace /tmp /dev/shm /etc -printf '%p %y %m %U:%G %T@ %l\n' | LC_ALL=C sort
  stat -c '%a %u %y' /; cat 'a b' new* /tmp/file /dev/shm/file; stat -c '%s %b %h' hole sparse 'a b'
  python3 -c 'import os; print(os.getxattr("empty", "user.note"), os.listxattr("deep/er"),
    os.getxattr("deep", "system.posix_acl_default"))'
  [ 'a b' -ef deep/er/twin ] && echo linked)sh";

TEST_P(Contract, ContentsOwnersModesLinksAndDeletionsSurviveASnapshot) {
  NEEDS(snapshot);
  const Sandbox source = create({.user = "root"});
  output_of(source, {"bash", "-ec", R"sh(
    mkdir -p empty deep/er; echo text > 'a b'; echo more > $'new\nline\xff'; ln 'a b' deep/er/twin
    chown 12:34 'a b'; chmod 4751 'a b'; ln -s nowhere dangling; touch -d @1234 'a b'
    rm /etc/issue; rm -r /etc/apt; mkdir /etc/apt; echo only > /etc/apt/new)sh"});
  const std::string describe = R"sh(find . /etc/apt -printf '%p %y %m %U:%G %l\n' | LC_ALL=C sort
    cat 'a b' new*; stat -c '%h %Y' 'a b'; [ ! -e /etc/issue ])sh";
  const std::string before = output_of(source, describe);
  ASSERT_THAT(before, HasSubstr("./a b f 4751 12:34"));
  const Sandbox copy = create({.from = snapshot_of(source)});
  EXPECT_EQ(output_of(source, describe), before);
  EXPECT_EQ(output_of(create({.from = snapshot_of(copy)}), describe), before);
}

TEST_P(Contract, EverythingAboutFilesSurvivesInTheSourceAndInRestores) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox source = create({.user = "root"});
  output_of(source, {"bash", "-c", kMakeAwkwardFiles});
  const std::string before = output_of(source, kDescribeFiles);
  ASSERT_THAT(before, HasSubstr("/workspace/a b f 4751 12:34 1234.1234567890"));

  const Sandbox copy = create({.from = snapshot_of(source)});
  EXPECT_EQ(output_of(source, kDescribeFiles), before);
  EXPECT_EQ(output_of(copy, kDescribeFiles), before);
  EXPECT_EQ(output_of(create({.from = snapshot_of(copy)}), kDescribeFiles), before);
}

TEST_P(Contract, EverythingAboutFilesSurvivesWhileAProcessRuns) {
  NEEDS_MODE(snapshot, filesystem);
  NEEDS(processes);
  const Sandbox source = create({.user = "root"});
  source.processes().start("sleep 1000");
  snapshot_of(source);
  output_of(source, {"bash", "-c", kMakeAwkwardFiles});
  const std::string before = output_of(source, kDescribeFiles);
  EXPECT_EQ(output_of(create({.from = snapshot_of(source)}), kDescribeFiles), before);
  EXPECT_EQ(output_of(source, kDescribeFiles), before);
}

TEST_P(Contract, EverythingAboutFilesSurvivesExportAndImport) {
  NEEDS(archives);
  const Sandbox source = create({.env = {{"A", "1"}}, .user = "root"});
  output_of(source, {"bash", "-c", kMakeAwkwardFiles});
  const std::string name = unique_name();
  const Snapshot original = snapshot_of(source, {.name = name});
  const TempDir host;
  provider.export_snapshot(original, host / "file", {.with_env = true});
  provider.delete_snapshot(original);
  const Snapshot imported = provider.import_snapshot(host / "file");
  delete_later(imported);

  const Sandbox copy = create({.from = name});
  EXPECT_EQ(output_of(copy, kDescribeFiles), output_of(source, kDescribeFiles));
  EXPECT_EQ(output_of(copy, "echo $A; su user -c 'sudo id -u'"), "1\n0\n");
}

TEST_P(Contract, SourceSnapshotAndRestoresAreIndependent) {
  NEEDS(snapshot);
  const Sandbox source = create();
  source.files().write("log", "base ");
  const Snapshot snapshot = snapshot_of(source);
  const Sandbox first = create({.from = snapshot});
  EXPECT_EQ(output_of(source, "printf source >> log; cat log"), "base source");
  EXPECT_EQ(output_of(first, "printf first >> log; cat log"), "base first");
  EXPECT_EQ(create({.from = snapshot}).files().read("log"), "base ");
}

TEST_P(Contract, ASnapshotOutlivesItsSourceAndRestoresOutliveIt) {
  NEEDS(snapshot);
  const std::string name = unique_name();
  const Sandbox source = create();
  source.files().write("file", "kept");
  const Snapshot snapshot = snapshot_of(source, {.name = name, .sync = true});
  EXPECT_EQ(snapshot.source, source.id());
  EXPECT_FAILS(conflict, name, source.snapshot({.name = name}));
  source.destroy();

  const auto is_it = testing::Field(&Snapshot::id, snapshot.id);
  EXPECT_THAT(provider.list_snapshots(), testing::Contains(is_it));
  const Sandbox copy = create({.from = name});
  provider.delete_snapshot(name);
  provider.delete_snapshot(snapshot);
  EXPECT_THAT(provider.list_snapshots(), Not(testing::Contains(is_it)));
  EXPECT_FAILS(not_found, snapshot.id, create({.from = snapshot}));
  EXPECT_EQ(create({.from = snapshot_of(copy)}).files().read("file"), "kept");
  EXPECT_EQ(copy.files().read("file"), "kept");
}

TEST_P(Contract, ARestoreInheritsSettingsUnlessTheyAreOverridden) {
  NEEDS(snapshot);
  const Snapshot snapshot = snapshot_of(create(
      {.cwd = "/srv", .env = {{"A", "1"}, {"B", "2"}}, .user = "root", .labels = {{"own", "1"}}}));
  const std::string describe = "echo $PWD $A $B $(id -un)";
  const Sandbox same = create({.from = snapshot});
  EXPECT_EQ(output_of(same, describe), "/srv 1 2 root\n");
  EXPECT_EQ(same.info().network.mode == NetworkMode::deny_all, has(Capability::network));
  EXPECT_FALSE(same.info().labels.contains("own"));
  EXPECT_EQ(
      output_of(create({.from = snapshot, .cwd = "/new", .env = {{"B", "3"}}, .user = "user"}),
                describe),
      "/new 1 3 user\n");
}

TEST_P(Contract, AStoppedSandboxCanBeSnapshottedAndStaysStopped) {
  NEEDS(snapshot);
  NEEDS(stop);
  const Sandbox source = create({.detached = true});
  source.files().write("file", "kept");
  source.stop();
  EXPECT_EQ(create({.from = snapshot_of(source)}).files().read("file"), "kept");
  EXPECT_EQ(source.info().status, SandboxStatus::stopped);
  source.start();
  EXPECT_EQ(source.files().read("file"), "kept");
}

TEST_P(Contract, ForksAreCopiesAndLeaveNoSnapshot) {
  NEEDS(snapshot);
  const Sandbox source = create();
  source.files().write("file", "base");
  const std::vector<Sandbox> forks = source.fork({.count = 3});
  ASSERT_EQ(forks.size(), 3U);
  forks[0].files().write("file", "changed");
  EXPECT_EQ(forks[2].files().read("file"), "base");
  EXPECT_THAT(provider.list_snapshots(),
              Not(testing::Contains(testing::Field(&Snapshot::source, source.id()))));
}

}  // namespace
}  // namespace sandfork::test
