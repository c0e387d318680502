// The store's format, its checks and measurements, and its background maintenance.
#include <csignal>

#include "api/records/records.hpp"
#include "base/log.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/shared_snapshots.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

using Store = OwnStore;

// The text is what format 1 wrote. It must open in every later release: never edit it.
TEST(Records, FormatOneOpens) {
  const std::string settings =
      R"("settings":{"cwd":"/w","env":{"A":"1"},"image":"i","network":{"mode":"deny-all"},"user":"u",)"
      R"("limits":{"cpus":0.5,"disk":null,"memory":7,"pids":null,"ttl":9},"rename_assist":false})";
  const auto sandbox = records::from_text<records::SandboxRecord>(
      R"({"created":5,"durable":true,"format":1,"from":"f","id":"a","labels":{"k":"v"},"name":"n",)"
      R"("owner":{"boot":"b","pid":2,"started":3},)" +
          settings + "}",
      "");
  EXPECT_EQ(sandbox.created.time_since_epoch(), 5ns);
  EXPECT_EQ(sandbox.settings.env.at("A"), "1");
  EXPECT_EQ(sandbox.owner.value_or(ProcessIdentity{}).started, 3U);

  const auto snapshot = records::from_text<records::SnapshotRecord>(
      R"({"created":5,"format":1,"id":"a","name":"","owner":null,"source":"s",)" + settings + "}",
      "");
  EXPECT_EQ(snapshot.settings.cwd, "/w");
  EXPECT_EQ(snapshot.settings.limits.ttl, 9ms);
  EXPECT_FALSE(snapshot.settings.limits.disk || snapshot.settings.rename_assist);

  const auto image = records::from_text<records::ImageRecord>(
      R"({"created":5,"digest":"d","env":{},"format":1,"id":"a","name":"n","recipe":"","size":9,)"
      R"("user":"root"})",
      "");
  EXPECT_EQ(image.size, 9U);

  const auto root = records::from_text<records::StoreRecord>(
      R"({"format":1,"ids":{"first_gid":200000,"first_uid":100000}})", "");
  EXPECT_EQ(root.ids.first_gid, 200000U);
}

TEST(Records, WhatCannotBeReadIsNamed) {
  const auto read = [](const std::string& text) {
    records::from_text<records::StoreRecord>(text, "the store");
  };
  EXPECT_FAILS(unsupported, "the store was written by a newer", read(R"({"format":999})"));
  for (const std::string& text : {""s, R"({"format":1})"s, "[1]"s, std::string(100'000, '[')}) {
    EXPECT_FAILS(damaged, "the store", read(text));
  }
}

TEST(SharedSnapshot, KeepsItsTextAndRefusesADamagedOne) {
  const store::SharedSnapshot shared{{.id = "snap-0123456789abcdef"}, "r", {{"a", "b", 5}}, 1};
  const std::string text = shared.text();
  EXPECT_THAT(text, HasSubstr(R"("layers":[{"diff_id":"a","digest":"b","size":5}],"origin":1,)"));
  EXPECT_EQ(store::SharedSnapshot::parse(text).text(), text);
  for (const std::string& bad :
       {""s, "[]"s, std::string(100'000, '['), replace_all(text, R"("size":5)", R"("size":"5")"),
        replace_all(text, R"("origin":1)", R"("origin":2)"),
        replace_all(text, R"("reference":"r")", R"("reference":7)"),
        replace_all(text, "snap-", "../")}) {
    EXPECT_FAILS(invalid_input, "shared snapshot", store::SharedSnapshot::parse(bad));
  }
  EXPECT_FAILS(unsupported, "newer", store::SharedSnapshot::parse(R"({"format":999})"));
}

TEST_F(Store, FailedMaintenanceIsLoggedAndHealthyMaintenanceIsNot) {
  const auto log = [&] { return read_host_file(log_path(home)); };
  provider.delete_snapshot(create().snapshot());
  ASSERT_TRUE(holds_only_images());
  ASSERT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_EQ(log(), "");

  // The queue of flushes should hold only files, and the trash only folders.
  fs::create_directory(in_store("unflushed/folder"));
  write_host_file(in_store("trash/file"), "");
  provider.delete_snapshot(create().snapshot());
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_THAT(log(), HasSubstr("cannot flush new snapshots: "));
  EXPECT_THAT(log(), HasSubstr("cannot delete file from the store's trash: "));
  fs::remove(in_store("unflushed/folder"));
  fs::remove(in_store("trash/file"));
  provider.collect_garbage();
}

TEST_F(Store, GcDfAndCheckLeaveTheLogsAlone) {
  const std::vector<std::string> logs{log_path(home), log_path(home) + ".1"};
  for (const std::string& log : logs) write_host_file(log, "a line\n");
  EXPECT_THAT(provider.collect_garbage(), IsEmpty());
  EXPECT_THAT(provider.check(), IsEmpty());
  EXPECT_EQ(provider.disk_usage().back().count, 0U);
  for (const std::string& log : logs) EXPECT_EQ(read_host_file(log), "a line\n");
}

TEST_F(Store, IsPrivate) {
  EXPECT_EQ(fs::status(in_store("")).permissions(), fs::perms::owner_all);
}

TEST_F(Store, IsNotMadeForABadRequestNorOutOfOtherFiles) {
  const Provider other = local({.home = scratch / "other"});
  EXPECT_FAILS(invalid_input, "absolute", create_sandbox({.provider = other, .cwd = "a"}));
  EXPECT_FALSE(fs::exists(scratch / "other"));

  write_host_file(scratch / "other/store/trash/mine", "");
  EXPECT_FAILS(invalid_input, "not a sandfork store", other.list());
}

TEST_F(Store, RefusesToLieOnAnOverlay) {
  // A sandbox's root is an overlay, so a store that is made inside one must be refused.
  const Sandbox sandbox = create_sandbox({.provider = local()});
  sandbox.files().upload(built_program("sandfork"), "sandfork");
  const RunResult result = sandbox.run("./sandfork ls", {.user = "root"});
  EXPECT_THAT(result.err, HasSubstr("is on overlayfs"));
}

TEST_F(Store, CheckNamesWhatIsDamagedAndListingsGoOn) {
  const Sandbox sandbox = create();
  const Snapshot torn = sandbox.snapshot({.sync = true});
  const Snapshot unflushed = sandbox.snapshot({.sync = true});
  sandbox.files().write("file", "");
  const Snapshot lost = sandbox.snapshot({.sync = true});
  sandbox.destroy();
  provider.collect_garbage();
  EXPECT_THAT(provider.check(), IsEmpty());

  write_host_file(in_store("snapshots") / torn.id / "record.json", "");
  fs::create_symlink("an-earlier-boot", in_store("snapshots") / unflushed.id / "unflushed");
  const fs::path layer = layer_of("snapshots" / fs::path(lost.id));
  fs::rename(layer, scratch / "layer");
  provider.collect_garbage();
  const auto about = [](const Snapshot& snapshot) {
    return testing::Field(&Finding::id, snapshot.id);
  };
  EXPECT_THAT(provider.check(),
              testing::UnorderedElementsAre(about(torn), about(unflushed), about(lost)));
  EXPECT_EQ(provider.list_snapshots().size(), 3U);
  EXPECT_FAILS(damaged, torn.id, create({.from = torn}));
  EXPECT_FAILS(damaged, "the machine stopped", create({.from = unflushed}));
  EXPECT_FAILS(not_found, "missing", create({.from = lost}));
  fs::rename(scratch / "layer", in_store("trash") / layer.filename());
}

TEST_F(Store, TheNextCommandClearsWhatACrashLeft) {
  write_host_file(in_store("drafts/sb-0000000000000000/record.json"), "");
  fs::last_write_time(in_store("drafts"), fs::file_time_type::clock::now() - 1min);
  local({.home = home}).list_images();
  EXPECT_TRUE(holds_only_images());
}

TEST_F(Store, ALifetimeEndsEvenIfTheKeeperWasKilled) {
  const Sandbox sandbox = create({.limits = {.ttl = 2s}, .detached = true});
  ::kill(sandbox.raw<LocalSandbox>().keeper_pid().value_or(::getpid()), SIGKILL);
  EXPECT_TRUE(eventually([&] { return provider.list().empty(); }));
  EXPECT_TRUE(holds_only_images());
}

TEST_F(Store, SharedFilesAreCountedOnce) {
  const Sandbox sandbox = create();
  sandbox.files().write("saved", random_bytes(3 << 20));
  const Sandbox copy = create({.from = sandbox.snapshot()});
  copy.files().write("own", random_bytes(1 << 20));
  std::vector<std::string> rows;
  for (const DiskUsage& usage : provider.disk_usage()) {
    rows.push_back(usage.kind + " " + std::to_string(usage.count) + " " +
                   std::to_string(usage.bytes >> 20U));
  }
  EXPECT_THAT(rows, ElementsAre(testing::StartsWith("images 1 "), "snapshots 1 3", "sandboxes 2 1",
                                "trash 0 0"));
}

TEST_F(Store, WhatWasSetAsideWhileItWasMeasuredIsDeletedAfterwards) {
  ASSERT_TRUE(eventually([&] { return processes().empty(); }));
  fs::create_directories(in_store("retired/layer-0/tree"));
  provider.disk_usage();
  EXPECT_TRUE(eventually([&] { return listing("retired").empty(); }));
}

TEST_F(Store, ADamagedSandboxCanBeRemoved) {
  const Sandbox sandbox = create({.detached = true});
  sandbox.stop();
  write_host_file(in_store("sandboxes") / sandbox.id() / "record.json", "{");
  EXPECT_FAILS(damaged, sandbox.id(), sandbox.start());
  provider.destroy(sandbox.id());
  EXPECT_TRUE(holds_only_images());
}

}  // namespace
}  // namespace sandfork::test
