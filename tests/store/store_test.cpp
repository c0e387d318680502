#include "store/records.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

using Store = OwnStore;

// The text is what format 1 wrote. It must open in every later release: never edit it.
TEST(Records, FormatOneOpens) {
  const std::string settings =
      R"("settings":{"cwd":"/w","env":{"A":"1"},"image":"i","network":{"mode":"deny-all"},"user":"u",)"
      R"("limits":{"cpus":0.5,"disk":null,"memory":7,"pids":null,"ttl":9},"rename_assist":false})";
  const auto sandbox = store::from_text<store::SandboxRecord>(
      R"({"created":5,"durable":true,"format":1,"from":"f","id":"a","labels":{"k":"v"},"name":"n",)"
      R"("owner":{"boot":"b","pid":2,"started":3},)" +
          settings + "}",
      "");
  EXPECT_EQ(sandbox.created.time_since_epoch(), 5ns);
  EXPECT_EQ(sandbox.settings.env.at("A"), "1");
  EXPECT_EQ(sandbox.owner.value_or(ProcessIdentity{}).started, 3U);

  const auto snapshot = store::from_text<store::SnapshotRecord>(
      R"({"created":5,"format":1,"id":"a","name":"","owner":null,"source":"s",)" + settings + "}",
      "");
  EXPECT_EQ(snapshot.settings.cwd, "/w");
  EXPECT_EQ(snapshot.settings.limits.ttl, 9ms);
  EXPECT_FALSE(snapshot.settings.limits.disk || snapshot.settings.rename_assist);

  const auto image = store::from_text<store::ImageRecord>(
      R"({"created":5,"digest":"d","env":{},"format":1,"id":"a","name":"n","recipe":"","size":9,)"
      R"("user":"root"})",
      "");
  EXPECT_EQ(image.size, 9U);

  const auto root = store::from_text<store::StoreRecord>(
      R"({"format":1,"ids":{"first_gid":200000,"first_uid":100000}})", "");
  EXPECT_EQ(root.ids.first_gid, 200000U);
}

TEST(Records, WhatCannotBeReadIsNamed) {
  const auto read = [](const std::string& text) {
    store::from_text<store::StoreRecord>(text, "the store");
  };
  EXPECT_FAILS(unsupported, "the store was written by a newer", read(R"({"format":999})"));
  for (const std::string& text : {""s, R"({"format":1})"s, "[1]"s, std::string(100'000, '[')}) {
    EXPECT_FAILS(damaged, "the store", read(text));
  }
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
  // A sandbox's own root is the overlay at hand.
  const Sandbox sandbox = create_sandbox({.provider = local()});
  sandbox.files().upload(built_program("sandfork"), "sandfork");
  const RunResult result = sandbox.run("./sandfork ls", {.user = "root"});
  EXPECT_THAT(result.err, HasSubstr("is on overlayfs"));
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
