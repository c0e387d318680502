// Tests the sandboxes that a provider starts before they are asked for.
#include <csignal>

#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class StartAhead : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    provider.start_ahead(2);
  }
  void TearDown() override {
    provider.start_ahead(0);
    EXPECT_THAT(spare_ids(), IsEmpty());
    OwnStore::TearDown();
  }

  std::vector<std::string> spare_ids() const {
    std::vector<std::string> ids = listing("drafts");
    std::erase_if(ids, [](const std::string& id) { return !id.starts_with("sb-"); });
    return ids;
  }

  std::vector<std::string> await_spares() const {
    EXPECT_TRUE(eventually([&] { return spare_ids().size() == 2; }));
    return spare_ids();
  }
};

TEST_F(StartAhead, ASpareBecomesWhateverSandboxIsAskedFor) {
  const Sandbox source = create();
  source.files().write("file", "text");
  const Snapshot snapshot = source.snapshot();
  const std::vector<std::string> spares = await_spares();
  EXPECT_EQ(provider.list().size(), 1U);
  EXPECT_THAT(provider.collect_garbage(), IsEmpty());

  const Sandbox copy = create({.from = snapshot,
                               .name = "copy",
                               .cwd = "/other",
                               .limits = {.ttl = 1h},
                               .labels = {{"a", "b"}}});
  EXPECT_THAT(spares, testing::Contains(copy.id()));
  EXPECT_EQ(output_of(copy, {"/probe", "cat", "../workspace/file"}), "text");
  const SandboxInfo info = provider.connect("copy").info();
  EXPECT_EQ(info.labels.at("a"), "b");
  EXPECT_EQ(info.limits.ttl, 1h);
  EXPECT_THAT(await_spares(), Not(testing::Contains(copy.id())));
}

TEST_F(StartAhead, ASpareWithOtherLimitsIsNotUsed) {
  const Sandbox first = create();
  for (const CreateOptions& options :
       {CreateOptions{.limits = {.pids = 9}}, CreateOptions{.limits = {.memory = 1U << 28U}},
        CreateOptions{.limits = {.cpus = 1}}, CreateOptions{.limits = {.disk = 1U << 28U}},
        CreateOptions{.rename_assist = false}}) {
    const std::vector<std::string> spares = await_spares();
    // A spare has its folder before the provider counts it, so one creation may not replace any.
    EXPECT_TRUE(eventually([&] {
      EXPECT_THAT(spares, Not(testing::Contains(create(options).id())));
      std::this_thread::sleep_for(50ms);
      return std::ranges::any_of(
          spare_ids(), [&](const std::string& id) { return std::ranges::count(spares, id) == 0; });
    }));
  }
}

TEST_F(StartAhead, AFailedCreationOrAKilledSpareDoesNoHarm) {
  create().destroy();
  await_spares();
  EXPECT_FAILS(not_found, "nobody-here", create({.user = "nobody-here"}));
  EXPECT_THAT(provider.list(), IsEmpty());
  for (const pid_t pid : processes()) ::kill(pid, SIGKILL);
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  provider.collect_garbage();
  EXPECT_TRUE(create().files().exists("/probe"));
}

TEST_F(StartAhead, AChildProcessLeavesItsParentsSparesAlone) {
  const Sandbox first = create();
  const std::vector<std::string> spares = await_spares();
  EXPECT_EQ(in_child([&] {
              const bool is_spare = std::ranges::count(spares, create().id()) > 0;
              provider = {};
              ::_exit(is_spare ? 1 : 0);
            }),
            0);
  EXPECT_THAT(spares, testing::Contains(create().id()));
}

TEST_F(StartAhead, SparesEndWithTheirProcess) {
  in_child([&] {
    provider.start_ahead(2);
    create().destroy();
    await_spares();
    ::raise(SIGKILL);
  });
  EXPECT_TRUE(holds_only_images());
  EXPECT_FAILS(invalid_input, "at most 64", provider.start_ahead(65));
}

}  // namespace
}  // namespace sandfork::test
