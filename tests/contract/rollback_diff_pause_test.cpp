// Tests rollback, diff and pause on every provider.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

std::string summary(const std::vector<Change>& changes) {
  std::string text;
  for (const Change& change : changes)
    text += std::string(to_string(change.kind)) + " " + change.path + "\n";
  return text;
}

TEST_P(Contract, RollbackRestoresFilesAndEndsProcesses) {
  NEEDS(rollback);
  const Sandbox sandbox = create({.name = unique_name(), .env = {{"A", "1"}}});
  sandbox.files().write("file", "first");
  const Snapshot first = snapshot_of(sandbox);
  output_of(sandbox, "echo -n second > file; touch more");
  Process process = start_until_ready(sandbox, "echo; sleep 1000");
  const Snapshot second = snapshot_of(sandbox);

  EXPECT_FAILS(not_found, "missing", sandbox.rollback("missing"));
  EXPECT_FALSE(sandbox.processes().list().at(0).exit);
  sandbox.rollback(first);
  EXPECT_FAILS(conflict, "rolled back", process.wait());
  EXPECT_EQ(output_of(sandbox, "ls; cat file; echo $A; pgrep sleep || true"), "file\nfirst1\n");

  sandbox.stop();
  sandbox.rollback(second);
  EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
  provider.delete_snapshot(second);
  sandbox.start();
  EXPECT_EQ(output_of(sandbox, "ls; cat file"), "file\nmore\nsecond");
}

TEST_P(Contract, ARollbackThatCannotWorkKeepsTheFiles) {
  NEEDS(rollback);
  const Sandbox other = create();
  output_of(other, "sudo sed -i /^user:/d /etc/passwd");
  const Sandbox sandbox = create({.cwd = "/srv/own"});
  sandbox.files().write("file", "kept");
  EXPECT_FAILS(not_found, "'user'", sandbox.rollback(snapshot_of(other)));
  EXPECT_EQ(output_of(sandbox, "cat file"), "kept");
  sandbox.rollback(snapshot_of(create()));
  EXPECT_EQ(output_of(sandbox, "pwd; ls"), "/srv/own\n");
}

TEST_P(Contract, DiffWithinAFolderHasPatchesFromThere) {
  NEEDS(diff);
  const Sandbox sandbox = create();
  output_of(sandbox, "mkdir -p a/b; echo 1 > a/b/new; echo 1 > beside");
  const std::string folder = sandbox.cwd() + "/a";
  const std::vector<Change> changes = sandbox.diff({.patch = true, .within = folder + "/"});
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[1].path, folder + "/b/new");
  EXPECT_THAT(changes[1].patch, testing::StartsWith("diff --git a/b/new b/b/new\n"));
  EXPECT_THAT(sandbox.diff({.within = "/no/such"}), IsEmpty());
  EXPECT_FAILS(invalid_input, "absolute", sandbox.diff({.within = "a"}));
}

TEST_P(Contract, DiffListsWhatChanged) {
  NEEDS(diff);
  const Sandbox sandbox = create();
  EXPECT_EQ(summary(sandbox.diff()), "");
  output_of(sandbox,
            "mkdir gone again; for f in edit mode time same gone/a again/a again/b; do echo 1 > "
            "$f; done");
  const Snapshot before = snapshot_of(sandbox);
  output_of(sandbox,
            "echo 2 > new; touch -r edit new; echo 2 > edit; touch -r new edit; chmod +x mode; "
            "touch time;"
            "echo 1 > same; rm -r gone again; mkdir again; echo 1 > again/a");
  const std::string expected =
      "deleted /workspace/again/b\nmodified /workspace/edit\ndeleted /workspace/gone\n"
      "deleted /workspace/gone/a\nmodified /workspace/mode\nadded /workspace/new\n";
  EXPECT_EQ(summary(sandbox.diff({.since = before})), expected);
  const Snapshot after = snapshot_of(sandbox);
  EXPECT_EQ(summary(provider.diff(after, {.since = before})), expected);
  EXPECT_THAT(summary(provider.diff(before, {.since = after})),
              HasSubstr("added /workspace/gone/a\n"));
  EXPECT_THAT(summary(provider.diff(after)),
              testing::StartsWith(
                  "added /workspace/again\nadded /workspace/again/a\nadded /workspace/edit\n"));
  EXPECT_EQ(summary(create({.from = after}).diff()), "");
}

TEST_P(Contract, GitAppliesAPatchToTheOldFilesAndGetsTheNew) {
  NEEDS(diff);
  const Sandbox sandbox = create();
  output_of(
      sandbox,
      R"sh(seq 100 > long; echo 1 | tee gone mode to-link > 'a "b'; ln -s a link; printf 'a\r\nb' > crlf)sh");
  const Snapshot before = snapshot_of(sandbox);
  output_of(
      sandbox,
      R"sh(sed -i '5d; 90s/$/x/' long; rm gone; chmod +x mode; ln -sf b link; ln -sf x to-link; touch empty
    printf 'a\r\nc' > crlf; echo 2 >> 'a "b'; mkdir dir; printf '\377\n' > "dir/$(printf 'x\ny\377')")sh");
  std::string patch;
  for (const Change& change : sandbox.diff({.since = before, .patch = true})) patch += change.patch;
  const Sandbox patched = create({.from = before});
  output_of(patched, "git apply", {.input = patch, .cwd = "/"});
  EXPECT_EQ(summary(patched.diff({.since = snapshot_of(sandbox)})), "");

  const Snapshot text_only = snapshot_of(sandbox);
  output_of(sandbox, "printf 'a\\0' > binary; seq 1000000 > large; truncate -s 1T sparse");
  const auto changes = sandbox.diff({.since = text_only, .patch = true});
  ASSERT_EQ(changes.size(), 3U);
  for (const Change& change : changes)
    EXPECT_THAT(change.patch, testing::EndsWith(change.path + " differ\n"));
}

TEST_P(Contract, ADiffKeepsToItsPathsAndItsLimit) {
  NEEDS(diff);
  const Sandbox sandbox = create();
  output_of(sandbox, "mkdir a b; seq 500 > b/old");
  const Snapshot before = snapshot_of(sandbox);
  output_of(sandbox, "seq 900 > a/large; echo 1 | tee a/small ab b/other >> b/old");
  DiffOptions options{.since = before, .patch = true, .within = sandbox.cwd()};
  options.paths = {"a/", sandbox.cwd() + "/b/old", "missing"};
  options.max_patch_bytes = 1000;
  const std::vector<Change> changes = sandbox.diff(options);
  ASSERT_EQ(summary(changes),
            "added /workspace/a/large\nadded /workspace/a/small\nmodified /workspace/b/old\n");
  EXPECT_EQ(changes[0].patch, "");
  EXPECT_THAT(changes[1].patch, testing::EndsWith("+1\n"));
  EXPECT_THAT(changes[2].patch, testing::EndsWith("@@ -498,3 +498,4 @@\n 498\n 499\n 500\n+1\n"));

  std::stop_source source;
  source.request_stop();
  EXPECT_FAILS(cancelled, "", sandbox.diff({.stop = source.get_token()}));
  EXPECT_FAILS(invalid_input, "empty", sandbox.diff({.paths = {""}}));
}

TEST_P(Contract, GitAppliesAndReversesABinaryPatch) {
  NEEDS(diff);
  const Sandbox sandbox = create();
  output_of(sandbox, "head -c 999 /dev/urandom | tee edited > gone");
  const Snapshot before = snapshot_of(sandbox);
  output_of(sandbox, "printf '\\0' | tee added >> edited; rm gone; seq 1000000 > large");
  std::string patch;
  for (const Change& change : sandbox.diff({.since = before, .patch = true, .binary = true}))
    patch += change.patch;
  const Sandbox patched = create({.from = before});
  output_of(patched, "git apply", {.input = patch, .cwd = "/"});
  EXPECT_EQ(summary(patched.diff({.since = snapshot_of(sandbox)})), "");
  output_of(patched, "git apply --reverse", {.input = patch, .cwd = "/"});
  EXPECT_EQ(summary(patched.diff({.since = before})), "");
}

TEST_P(Contract, APausedSandboxStandsStillAndCanBeSnapshotted) {
  NEEDS(pause);
  const Sandbox sandbox = create();
  Process counter = start_until_ready(sandbox, "echo > log; echo; while :; do echo >> log; done");
  sandbox.pause();
  sandbox.pause();
  EXPECT_FAILS(conflict, "paused", sandbox.run("true"));
  EXPECT_FAILS(conflict, "paused", sandbox.files().exists("log"));
  EXPECT_FAILS(conflict, "paused", counter.kill());
  const std::uint64_t size = create({.from = snapshot_of(sandbox)}).files().stat("log").size;
  EXPECT_EQ(sandbox.fork().at(0).files().stat("log").size, size);
  EXPECT_EQ(sandbox.info().status, SandboxStatus::paused);

  sandbox.resume();
  sandbox.resume();
  EXPECT_TRUE(eventually([&] { return sandbox.files().stat("log").size > size; }));
  sandbox.pause();
  sandbox.stop();
  EXPECT_FAILS(conflict, "stopped", sandbox.resume());
  sandbox.start();
  sandbox.pause();
  snapshot_of(sandbox);
  EXPECT_EQ(sandbox.info().status, SandboxStatus::paused);
}

TEST_P(Contract, APauseDoesNotUseUpATimeout) {
  NEEDS(pause);
  const Sandbox sandbox = create();
  Process process = sandbox.processes().start("read line", {.timeout = 2s, .open_stdin = true});
  sandbox.pause();
  EXPECT_FAILS(timeout, "", process.wait({.timeout = 2500ms}));
  process.write("\n");
  sandbox.resume();
  EXPECT_TRUE(process.wait().ok());
}

}  // namespace
}  // namespace sandfork::test
