// Tests creating, listing, stopping and destroying sandboxes on every provider.
#include <stdexcept>
#include <thread>

#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

TEST_P(Contract, HandleDescribesItsSandbox) {
  const Sandbox sandbox = create({.env = {{"MODE", "test"}}});
  EXPECT_THAT(sandbox.id(), testing::MatchesRegex("[A-Za-z0-9._-]{1,128}"));
  EXPECT_EQ(sandbox.provider().name(), provider.name());
  EXPECT_EQ(sandbox.cwd(), "/workspace");
  EXPECT_TRUE(sandbox.capabilities().supports(Capability::run));
  EXPECT_EQ(sandbox.info().status, SandboxStatus::running);
  EXPECT_EQ(output_of(sandbox, "pwd; echo $MODE"), "/workspace\ntest\n");
}

TEST_P(Contract, CwdIsNormalisedAndCreatedForTheUser) {
  const Sandbox sandbox = create({.cwd = "//srv/./app//"});
  EXPECT_EQ(sandbox.cwd(), "/srv/app");
  EXPECT_EQ(output_of(sandbox, "touch file && pwd"), "/srv/app\n");
}

TEST_P(Contract, BadOptionsNameTheCauseAndCreateNothing) {
  EXPECT_FAILS(invalid_input, "'work' is not an absolute", create({.cwd = "work"}));
  EXPECT_FAILS(invalid_input, "not an absolute", create({.cwd = ""}));
  EXPECT_FAILS(invalid_input, "NUL", create({.cwd = "/a\0b"s}));
  EXPECT_FAILS(invalid_input, "/etc/passwd", create({.cwd = "/etc/passwd"}));
  EXPECT_FAILS(invalid_input, "'A=B'", create({.env = {{"A=B", "c"}}}));
  EXPECT_FAILS(invalid_input, "'../up\\n'", create({.name = "../up\n"}));
  EXPECT_FAILS(invalid_input, "not both", create({.image = "default", .from = "saved"}));
  EXPECT_FAILS(has(Capability::images) ? not_found : unsupported,
               has(Capability::images) ? "no-such-image" : "image",
               create({.image = "no-such-image", .pull_policy = PullPolicy::never}));
  EXPECT_FAILS(not_found, "'no-such-user'", create({.user = "no-such-user"}));
  EXPECT_THAT(ours(), IsEmpty());
}

TEST_P(Contract, WhatIsNotDeclaredIsRefusedAndCreatesNothing) {
  using enum Capability;
  const Sandbox sandbox = create();
  const NetworkPolicy closed{NetworkMode::deny_all};
  const std::vector<std::pair<Capability, std::function<void()>>> uses{
      {snapshot, [&] { sandbox.snapshot(); }},
      {snapshot, [&] { sandbox.fork(); }},
      {stop, [&] { sandbox.stop(); }},
      {pause, [&] { sandbox.pause(); }},
      {rollback, [&] { sandbox.rollback("saved"); }},
      {diff, [&] { sandbox.diff(); }},
      {archives, [&] { provider.import_snapshot("/dev/null"); }},
      {limits, [&] { create({.limits = {.cpus = 1}}); }},
      {disk_limit, [&] { create({.limits = {.disk = 1U << 30U}}); }},
      {storage, [&] { provider.disk_usage(); }},
      {network, [&] { create({.network = closed}); }},
      {network_rules, [&] { create({.network = {{.allow = {"a.test"}}}}); }},
      {network_change, [&] { sandbox.network().set_policy(closed); }},
      {broker, [&] { create({.secrets = {{{"PATH", "https://a.test"}}}}); }},
      {host_ports, [&] { create({.host_ports = {{80}}}); }},
      {ports, [&] { sandbox.ports().expose(80); }},
      {idle_stop, [&] { create({.idle = 1min}); }}};
  for (const auto& [capability, use] : uses) {
    if (has(capability)) continue;
    EXPECT_FAILS(unsupported, "", use()) << to_string(capability);
  }
  EXPECT_EQ(ours().size(), 1U);
  EXPECT_EQ(output_of(sandbox, "echo unharmed"), "unharmed\n");
}

TEST_P(Contract, ErrorsNameTheProviderAndTheOperation) {
  try {
    create().files().read("missing");
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.provider(), provider.name());
    EXPECT_EQ(error.operation(), "files.read");
    EXPECT_FALSE(error.retryable());
  }
}

TEST_P(Contract, LeavingTheScopeDestroysAlsoByException) {
  const auto use_and_throw = [&] {
    const Sandbox sandbox = create();
    EXPECT_EQ(ours().size(), 1U);
    throw std::logic_error("the user's own");
  };
  EXPECT_THROW(use_and_throw(), std::logic_error);
  EXPECT_THAT(ours(), IsEmpty());
}

TEST_P(Contract, WithSandboxReturnsTheResultAfterCleaningUp) {
  std::string id;
  const std::string said = with_sandbox({.provider = provider}, [&](Sandbox& sandbox) {
    id = sandbox.id();
    return sandbox.run("echo hi").out;
  });
  EXPECT_EQ(said, "hi\n");
  EXPECT_FAILS(not_found, id, provider.connect(id));
}

TEST_P(Contract, AssigningOverAHandleDestroysItsSandbox) {
  Sandbox sandbox = create();
  sandbox = create();
  EXPECT_THAT(ours(), ElementsAre(testing::Field(&SandboxInfo::id, sandbox.id())));
}

TEST_P(Contract, DetachedAndConnectedHandlesOnlyLetGo) {
  NEEDS(connect);
  const std::string name = unique_name();
  create({.name = name, .cwd = "/srv", .detached = true}).files().write("note", "kept");
  EXPECT_EQ(provider.connect(name).cwd(), "/srv");
  EXPECT_EQ(provider.connect(name).files().read("note"), "kept");

  EXPECT_FAILS(conflict, name, create({.name = name}));
  provider.destroy(name);
  EXPECT_EQ(create({.name = name}).info().name, name);
}

TEST_P(Contract, ListingMatchesEveryLabel) {
  NEEDS(connect);
  const std::string run = unique_name();
  const Sandbox first = create({.labels = {{"run", run}, {"role", "judge"}}});
  const Sandbox second = create({.labels = {{"run", run}, {"role", "agent"}}});
  const auto has_id = [](const Sandbox& one) { return testing::Field(&SandboxInfo::id, one.id()); };
  EXPECT_THAT(provider.list({{"run", run}}), ElementsAre(has_id(first), has_id(second)));
  EXPECT_THAT(provider.list({{"run", run}, {"role", "agent"}}), ElementsAre(has_id(second)));
}

TEST_P(Contract, DestroyingWhatIsGoneSucceedsAndUsingItDoesNot) {
  const Sandbox sandbox = create();
  sandbox.destroy();
  sandbox.destroy();
  provider.destroy(sandbox.id());
  provider.destroy(unique_name());
  EXPECT_FAILS(not_found, sandbox.id(), sandbox.run("true"));
  EXPECT_FAILS(not_found, sandbox.id(), sandbox.files().exists("/"));
}

TEST_P(Contract, StopEndsProcessesAndKeepsFiles) {
  NEEDS(stop);
  for (const bool detached : {false, true}) {
    const Sandbox sandbox = create({.detached = detached});
    output_of(sandbox, "echo a > a; echo b > /tmp/b; echo c > /dev/shm/c; sleep 1000 &");
    sandbox.stop();
    sandbox.stop();
    EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
    EXPECT_FAILS(conflict, "stopped", sandbox.run("true"));
    EXPECT_FAILS(conflict, "stopped", sandbox.files().read("a"));

    sandbox.start();
    sandbox.start();
    EXPECT_EQ(output_of(sandbox, "cat a; ! pgrep sleep"), "a\n");
    if (has(Capability::stop, CapabilityMode::filesystem)) {
      EXPECT_EQ(output_of(sandbox, "cat /tmp/b /dev/shm/c"), "b\nc\n");
    }
    sandbox.stop();
    sandbox.destroy();
  }
  EXPECT_THAT(ours(), IsEmpty());
}

TEST_P(Contract, StopLetsProcessesSaveTheirWork) {
  NEEDS(stop);
  NEEDS(processes);
  const Sandbox sandbox = create();
  Process saver =
      sandbox.processes().start("trap 'echo saved > state; exit' TERM; sleep 1000 & echo up; wait");
  ASSERT_TRUE(saver.read());
  sandbox.stop();
  sandbox.start();
  EXPECT_EQ(sandbox.files().read("state"), "saved\n");
}

TEST_P(Contract, StopAndDestroyCanComeFromManyThreadsAtOnce) {
  NEEDS(stop);
  const Sandbox sandbox = create({.detached = true});
  const auto from_many_threads = [&](void (Sandbox::*call)() const) {
    const Sandbox other_client = provider.connect(sandbox.id());
    std::vector<std::jthread> threads;
    while (threads.size() < 8) {
      const Sandbox* handle = threads.size() % 2 == 0 ? &sandbox : &other_client;
      threads.emplace_back([=] { EXPECT_NO_THROW((handle->*call)()); });
    }
  };
  from_many_threads(&Sandbox::stop);
  EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
  from_many_threads(&Sandbox::start);
  EXPECT_EQ(output_of(sandbox, "echo up"), "up\n");
  from_many_threads(&Sandbox::destroy);
  EXPECT_THAT(ours(), IsEmpty());
}

TEST_P(Contract, DestroyInterruptsARunningCommand) {
  const Sandbox sandbox = create();
  const Sink destroy = [&](std::string_view) { sandbox.destroy(); };
  EXPECT_FAILS(not_found, "destroyed", sandbox.run("echo up; sleep 1000", {.on_stdout = destroy}));
}

TEST_P(Contract, ACancelledCreationLeavesNothing) {
  const std::stop_source source;
  source.request_stop();
  EXPECT_FAILS(cancelled, "", create({.detached = true, .stop = source.get_token()}));
  EXPECT_THAT(ours(), IsEmpty());
}

}  // namespace
}  // namespace sandfork::test
