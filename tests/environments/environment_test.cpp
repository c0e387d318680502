// Templates and sessions, on an image with no shell: the steps are callbacks that count their runs.
#include <future>
#include <mutex>
#include <thread>

#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class Environments : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    write_host_file(seeded, "one");
    options = {.provider = provider,
               .project = scratch / "project",
               .image = "tiny",
               .prepare = {step("a"), step("b"), step("c")}};
  }

  PrepareStep step(const std::string& name) {
    return {name, [this, name](const Sandbox& sandbox) {
              sandbox.files().write(name, "");
              const std::scoped_lock lock(mutex_);
              ran_ += name;
            }};
  }

  /// Prepares the template, and returns the steps that have run since the last call.
  std::string steps_run() {
    environment(options).prepare();
    return std::exchange(ran_, "");
  }

  Sandbox open(const std::string& session, const OpenOptions& how = {}) const {
    return environment(options).open(session, how);
  }

  fs::path seeded = scratch / "project/sandbox/workspace/dir/file";
  EnvironmentOptions options;

 private:
  std::mutex mutex_;
  std::string ran_;
};

TEST_F(Environments, EachChangeRerunsWhatItMustAndNoMore) {
  const auto rewrite_unnoticed = [&] {
    const auto time = fs::last_write_time(seeded);
    write_host_file(seeded, "two");
    fs::last_write_time(seeded, time);
  };
  const std::vector<std::pair<std::string, std::function<void()>>> changes{
      {"abc", [] {}},
      {"", [] {}},
      {"x", [&] { options.prepare[2] = step("x"); }},
      {"yx", [&] { options.prepare[1] = step("y"); }},
      {"", [&] { options.prepare.pop_back(); }},
      {"", [&] { write_host_file(seeded, "one"); }},
      {"", [&] { options.network = NetworkPolicy{}; }},
      {"", [&] { options.trust_host_ca = true; }},
      {"ay", [&] { options.prepare_network = NetworkPolicy{}; }},
      {"ay", [&] { options.prepare_secrets = {{"PATH", "http://a.test"}}; }},
      {"",
       [&] {
         fs::rename(options.project, scratch / "moved");
         fs::create_directory_symlink("moved", options.project);
       }},
      {"ay", rewrite_unnoticed},
      {"ay", [&] { fs::permissions(seeded, fs::perms::owner_all); }},
      {"ay", [&] { fs::create_directory(seeded.parent_path() / "empty"); }},
      {"ay", [&] { fs::create_symlink("file", seeded.parent_path() / "link"); }},
      {"ay", [&] { options.env["A"] = "1"; }},
      {"ay", [&] { import("tiny", {probe_entry(), {"newer"}}); }},
      {"", [&] { options.image = provider.tag_image("tiny", "same").name; }}};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    changes[i].second();
    std::this_thread::sleep_for(30ms);  // So that the files' times are remembered.
    EXPECT_EQ(steps_run(), changes[i].first) << i;
  }
  const Sandbox session = open("s");
  EXPECT_EQ(session.files().read("dir/link"), "two");
  EXPECT_TRUE(session.files().exists("y") && !session.files().exists("x"));
  EXPECT_EQ(session.info().env.at("A"), "1");
}

TEST_F(Environments, ManyAtOnceShareOneBuildAndOneSession) {
  std::vector<std::future<std::string>> ids;
  ids.reserve(6);
  for (int i = 0; i < 6; ++i)
    ids.push_back(std::async(std::launch::async, [&] { return open("shared").id(); }));
  const std::string id = open("shared").id();
  for (auto& other : ids) EXPECT_EQ(other.get(), id);
  EXPECT_EQ(steps_run(), "abc");
  EXPECT_EQ(provider.list().size(), 1U);
}

TEST_F(Environments, AFailedStepCachesNothingAndLeavesItsStateToLookAt) {
  bool fails_now = true;
  options.prepare[1] = {"flaky", [&](const Sandbox& sandbox) {
                          if (!fails_now) return;
                          sandbox.files().write("half", "done");
                          throw std::runtime_error("no luck");
                        }};
  try {
    steps_run();
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.code(), step_failed);
    EXPECT_THAT(message, testing::ContainsRegex("step 2 of 3.*no luck.*sandfork shell snap-"));
    collect_templates(provider);
    EXPECT_EQ(create({.from = message.substr(message.rfind(' ') + 1)}).files().read("half"),
              "done");
  }
  fails_now = false;
  EXPECT_EQ(steps_run(), "ac");
  EXPECT_FALSE(open("s").files().exists("half"));
}

TEST_F(Environments, WhatStepsWereGrantedGoesNoFurther) {
  options.prepare_network = NetworkPolicy{.allow = {"10.0.0.0/8"}};
  options.prepare_secrets = {{"PATH", "http://a.test"}};
  options.network = NetworkPolicy{};
  SandboxInfo preparing;
  options.prepare = {{"look", [&](const Sandbox& sandbox) { preparing = sandbox.info(); }}};
  const Snapshot made = environment(options).prepare();
  EXPECT_TRUE(preparing.network == options.prepare_network &&
              preparing.secrets == options.prepare_secrets);
  for (const SandboxInfo& info : {open("s").info(), create({.from = made}).info()})
    EXPECT_TRUE(info.network == NetworkPolicy{} && info.secrets.empty());
}

TEST_F(Environments, AnImportedSnapshotCannotPassForATemplate) {
  const Snapshot made = environment(options).prepare();
  provider.export_snapshot(made, scratch / "file");
  provider.delete_snapshot(made);
  EXPECT_EQ(provider.import_snapshot(scratch / "file").name, "");
}

TEST_F(Environments, WhatDoesNotReachASessionIsMentioned) {
  std::string shown;
  const OnProgress show = [&](const Progress& progress) { shown += progress.text; };
  fs::create_symlink("../../../elsewhere", seeded.parent_path() / "link");
  open("s", {.on_progress = show});
  options.network = NetworkPolicy{};
  open("s", {.on_progress = show});
  EXPECT_THAT(shown,
              testing::ContainsRegex("link' is copied as a symlink.*keeps its own network policy"));
}

TEST_F(Environments, FilesThatChangeWhileTheyAreCopiedAreNotCachedUnderTheOldKey) {
  bool has_changed = false;
  environment(options).prepare({.on_progress = [&](const Progress&) {
    if (!std::exchange(has_changed, true)) write_host_file(seeded, "two");
  }});
  write_host_file(seeded, "one");
  EXPECT_EQ(open("s").files().read("dir/file"), "one");
}

TEST_F(Environments, ASessionKeepsItsFilesAndStartsAgainWhenItIsUsed) {
  const std::string name = "user 7/thread:ü";
  const Sandbox first = open(name);
  first.files().write("notes", "kept");
  EXPECT_TRUE(first.info().durable && first.info().idle == kDefaultIdle &&
              !first.info().limits.ttl);
  first.stop();
  EXPECT_EQ(provider.connect(first.id()).files().read("notes"), "kept");
  first.stop();
  EXPECT_EQ(output_of(first, {"/probe", "cat", "notes"}), "kept");
  const auto forks = first.fork();
  forks.at(0).stop();
  EXPECT_FAILS(conflict, "stopped", forks.at(0).files().read("notes"));

  write_host_file(seeded, "two");
  first.stop();
  const Sandbox again = open(name, {.network = NetworkPolicy{}});
  EXPECT_EQ(again.id(), first.id());
  EXPECT_EQ(again.info().status, SandboxStatus::running);
  EXPECT_EQ(open(name).info().network, NetworkPolicy{});
  EXPECT_EQ(again.files().read("dir/file") + open("new").files().read("dir/file"), "onetwo");

  EXPECT_TRUE(environment(options).destroy(name));
  EXPECT_FALSE(environment(options).destroy(name));
  EXPECT_FALSE(open(name).files().exists("notes"));
  const Sandbox plain = create({.name = "plain"});
  EXPECT_FAILS(conflict, "not a session", open("plain"));
  EXPECT_FAILS(invalid_input, "session name", open(""));
}

TEST_F(Environments, DeniesAloneAddToThePolicyOfTheProjectOrTheSession) {
  const NetworkPolicy more{.deny = {"b.a.test"}};
  options.network = more;
  options.prepare_network = NetworkPolicy{};
  EXPECT_EQ(open("open").info().network, (NetworkPolicy{NetworkMode::allow_all, {}, more.deny}));

  options.network = NetworkPolicy{.allow = {"*.a.test"}};
  EXPECT_EQ(open("listed", {.network = more}).info().network,
            (NetworkPolicy{.allow = {"*.a.test"}, .deny = more.deny}));
  open("closed", {.network = NetworkPolicy{}});
  const SandboxInfo closed = open("closed", {.network = more, .host_ports = {{80}}}).info();
  EXPECT_EQ(closed.network, (NetworkPolicy{NetworkMode::deny_all, {}, more.deny}));
  EXPECT_THAT(closed.host_ports, ElementsAre(80));
}

TEST_F(Environments, AnIdleSessionStopsAndABusyOneDoesNot) {
  const Sandbox busy = open("busy", {.idle = 100ms});
  Process process = busy.processes().start({"/probe", "cat", "/dev/stdin"}, {.open_stdin = true});
  const Sandbox idle = open("idle", {.idle = 100ms});
  for (const char* text : {"first", "second"}) {
    idle.files().write("notes", text);
    EXPECT_TRUE(eventually([&] { return idle.info().status == SandboxStatus::stopped; }));
    EXPECT_EQ(idle.files().read("notes"), text);
  }
  EXPECT_EQ(busy.info().status, SandboxStatus::running);
  process.close_stdin();
  EXPECT_TRUE(eventually([&] { return busy.info().status == SandboxStatus::stopped; }));
}

TEST_F(Environments, AChildSharesItsParentsSandboxAndCannotEndIt) {
  const Sandbox child = open("child", {.parent = "parent"});
  child.files().write("notes", "shared");
  child.stop();
  child.destroy();
  EXPECT_EQ(provider.connect("parent").info().status, SandboxStatus::running);
  EXPECT_EQ(open("parent").files().read("notes"), "shared");
  EXPECT_FAILS(conflict, "cannot change",
               open("child", {.network = NetworkPolicy{}, .parent = "parent"}));
}

TEST_F(Environments, GcDropsOnlyWhatNothingUses) {
  const std::string in_session = open("old").info().from;
  write_host_file(seeded, "two");
  const Snapshot superseded = environment(options).prepare();
  const Snapshot mine = create({.from = superseded}).snapshot();
  write_host_file(seeded, "three");
  steps_run();

  EXPECT_EQ(collect_templates(provider).size(), 9U);
  provider.collect_garbage();
  EXPECT_TRUE(provider.find_snapshot(in_session) && !provider.find_snapshot(superseded));
  EXPECT_EQ(open("old").files().read("dir/file") + create({.from = mine}).files().read("dir/file"),
            "onetwo");
  options.prepare[2] = step("x");
  EXPECT_EQ(steps_run(), "x");

  fs::remove_all(options.project);
  collect_templates(provider);
  EXPECT_EQ(provider.list_snapshots().size(), 2U);
  EXPECT_EQ(provider.list_images().size(), 1U);
}

TEST(OwnProvider, TheExampleOpensSessionsOnOne) {
  const HostResult result = run_on_host(built_program("example-own-provider") + " example-$$");
  EXPECT_THAT(result.out,
              testing::EndsWith("log: echo first turn >> notes\nprepared\nfirst turn\n"))
      << result.err;
}

}  // namespace
}  // namespace sandfork::test
