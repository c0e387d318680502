// Tests what each hosted provider does when its service misbehaves, and that the vendor's own SDK
// works with the mock service.
#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "remote/mock_service.hpp"
#include "remote/provider_list/declarations.hpp"

namespace sandfork::test {
namespace {

class Hosted : public testing::TestWithParam<std::string> {
 protected:
  Sandbox create(CreateOptions options = {}) const {
    options.provider = provider;
    return create_sandbox(options);
  }
  bool has(Capability capability) const { return provider.capabilities().supports(capability); }
  void expect_every_fault_struck() const { EXPECT_EQ(service.control()["unused_faults"], 0); }
  /// Returns the policy of the local sandbox that backs the mock service's only sandbox.
  NetworkPolicy policy_in_force() const {
    return local().connect(service.control()["machines"].texts().at(0)).info().network;
  }

  MockService service{GetParam()};
  Provider provider = service.provider();
};

TEST_P(Hosted, TheVendorsOwnSdkWorksWithTheMockService) {
  const fs::path stem = mocks_folder() / "sdks" / GetParam();
  const bool is_python = fs::exists(stem.string() + ".py");
  const std::string extension = is_python ? ".py" : ".mjs";
  const std::string source = read_host_file(stem.string() + extension);
  const std::string install = source.substr(0, source.find('\n')).substr(source.find(' ') + 1);
  const std::string flags = is_python ? " --only-binary :all:" : " --ignore-scripts --no-audit";
  const Snapshot with_sdk =
      environment({.provider = local(), .prepare = {install + flags}, .trust_host_ca = true})
          .prepare();
  // The SDK's sandbox can reach the mock service, and nothing else.
  const Sandbox client = create_sandbox({.provider = local(),
                                         .from = with_sdk,
                                         .env = service.variables(),
                                         .network = NetworkPolicy{NetworkMode::deny_all},
                                         .host_ports = {{service.port()}}});
  client.files().write("main" + extension, source);
  EXPECT_EQ(output_of(client, is_python ? "python3 main.py" : "node main.mjs", {.timeout = 2min}),
            "ran WRITTEN\n");
  EXPECT_EQ(service.times_of("create").size(), 1U);
  EXPECT_EQ(service.machines(), 0U);
  const std::string version = install.substr(install.find_last_of("@=") + 1);
  EXPECT_THAT(remote::declaration_of(GetParam()).checked_against, HasSubstr(version));
}

TEST_P(Hosted, AMissingOrWrongKeyIsNamedAndNeverShown) {
  const auto& variables = remote::declaration_of(GetParam()).variables;
  const std::string name =
      std::ranges::find(variables, remote::Variable::Role::key, &remote::Variable::role)->names[0];
  EXPECT_FAILS(authentication, name, create_sandbox({.provider = service.provider({{name, ""}})}));
  EXPECT_FAILS(invalid_input, name,
               create_sandbox({.provider = service.provider({{name, "a\nb"}})}));
  EXPECT_FAILS(authentication, "",
               create_sandbox({.provider = service.provider({{name, "wrong-key"}})}));
  for (const char* status : {"401", "403", "404", "500"}) {
    service.inject("create", status, 9);
    EXPECT_THAT([&] { create(); }, testing::ThrowsMessage<Error>(Not(HasSubstr(service.key()))));
  }
  EXPECT_THAT(provider.list(), IsEmpty());
}

TEST_P(Hosted, ARateLimitIsWaitedOutForAsLongAsItAsks) {
  service.inject("create", "429");
  create();
  const std::vector<double> times = service.times_of("create");
  ASSERT_EQ(times.size(), 2U);
  EXPECT_GE(times[1] - times[0], 1.0);
  service.inject("create", "429", 99);
  EXPECT_FAILS(rate_limited, "", create());
}

TEST_P(Hosted, ACreationWhoseAnswerIsLostLeavesNothingRunning) {
  for (const char* fault : {"cut", "malformed", "late-500"}) {
    service.inject("create", fault);
    try {
      // A provider that has idempotency keys may retry, and then succeeds.
      const Sandbox sandbox = create();
      EXPECT_EQ(service.machines(), 1U) << fault;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), unavailable) << error.what();
    }
    expect_every_fault_struck();
    EXPECT_EQ(service.machines(), 0U) << fault;
  }
}

TEST_P(Hosted, ARefusalAfterALostAnswerLeavesNothingRunning) {
  service.control(Json::parse(R"({"faults": [{"kind": "create", "fault": "cut", "count": 1},
                                             {"kind": "create", "fault": "401", "count": 1}]})"));
  EXPECT_FAILS(unavailable, "", create());
  EXPECT_EQ(service.machines(), 0U);
}

TEST_P(Hosted, ACreationThatFailsOrIsGivenUpLeavesNothingRunning) {
  service.inject("create", "slow");
  EXPECT_FAILS(timeout, "300 ms", create({.detached = true, .timeout = 300ms}));
  EXPECT_EQ(service.machines(), 0U);
  service.inject("execute", "503", 999);
  EXPECT_FAILS(unavailable, "", create({.detached = true}));
  EXPECT_EQ(service.machines(), 0U);
}

TEST_P(Hosted, AProcessThatIsKilledLeavesNothingRunning) {
  in_child([&] {
    const Sandbox sandbox = create();
    const Sandbox kept = create({.name = "kept", .detached = true});
    ::raise(SIGKILL);
  });
  EXPECT_TRUE(eventually([&] { return service.machines() == 1; }));
  EXPECT_TRUE(provider.destroy("kept"));

  service.inject("create", "slow");
  const pid_t creator = start_child([&] { create({.detached = true}); });
  ASSERT_TRUE(eventually([&] { return service.machines() == 1; }));
  ::kill(creator, SIGKILL);
  EXPECT_TRUE(eventually([&] { return service.machines() == 0; }));
}

TEST_P(Hosted, ADestructionThatFailsIsTriedAgainLater) {
  const Sandbox sandbox = create({.detached = true});
  service.inject("destroy", "503", 6);
  EXPECT_FAILS(unavailable, "", sandbox.destroy());
  EXPECT_TRUE(eventually([&] { return service.machines() == 0; }));
}

TEST_P(Hosted, AReaperThatGivesUpSaysSoInTheLogWithoutTheKey) {
  const Sandbox sandbox = create({.detached = true});
  service.inject("destroy", "401", 99);
  EXPECT_FAILS(authentication, "", sandbox.destroy());
  const auto log = [&] { return read_host_file(log_path(service.home())); };
  EXPECT_TRUE(eventually(
      [&] { return log().find("gave up destroying " + sandbox.id()) != std::string::npos; }));
  EXPECT_THAT(log(), HasSubstr("cannot destroy " + sandbox.id()));
  EXPECT_THAT(log(), Not(HasSubstr(service.key())));
}

TEST_P(Hosted, ACommandRunsOnceWhateverBecomesOfItsAnswer) {
  const Sandbox sandbox = create();
  std::size_t runs = 0;
  for (const char* fault : {"cut", "malformed", "late-500", "502", "429", "slow"}) {
    service.inject("execute", fault, 2);
    EXPECT_EQ(output_of(sandbox, "echo >> runs; sleep 0.2; wc -l < runs"),
              std::to_string(++runs) + "\n");
    expect_every_fault_struck();
  }
  service.inject("execute", "401");
  EXPECT_FAILS(authentication, "", sandbox.run("true"));
}

TEST_P(Hosted, ATransferLosesNoByteToAFault) {
  const Sandbox sandbox = create();
  const std::string bytes = random_bytes(9'000'000);
  for (const char* kind : {"put", "get", "execute"}) {
    for (const char* fault : {"cut", "malformed", "late-500"}) {
      service.inject(kind, fault);
      sandbox.files().write("file", bytes);
      EXPECT_TRUE(sandbox.files().read("file") == bytes) << kind << " " << fault;
      expect_every_fault_struck();
    }
  }
  EXPECT_EQ(output_of(sandbox, "sudo find / -xdev -name '.sandfork-*'"), "");
}

TEST_P(Hosted, ListsSurviveFaultsAndTurnPages) {
  std::vector<Sandbox> sandboxes;
  while (sandboxes.size() < 5) sandboxes.push_back(create());
  for (const char* fault : {"cut", "malformed", "503"}) {
    service.inject("list", fault);
    EXPECT_EQ(provider.list().size(), 5U);
    expect_every_fault_struck();
    // The provider would ask for the state of any sandbox that it missed in the pages.
    EXPECT_THAT(service.times_of("state"), IsEmpty());
  }
}

TEST_P(Hosted, ASandboxThatTheServiceHasLostIsSaidToBeAndItsNameIsFree) {
  const Sandbox sandbox = create({.name = "box", .detached = true});
  create({.detached = true});
  service.control(Json::object({{"lose", true}}));
  EXPECT_FAILS(not_found, "no longer has", sandbox.run("true"));
  EXPECT_FAILS(not_found, "no longer has", provider.connect("box"));
  EXPECT_THAT(provider.list().at(0).damage, HasSubstr("no longer has"));
  create({.name = "box"});
  EXPECT_EQ(provider.collect_garbage().size(), 1U);
  EXPECT_THAT(provider.list(), IsEmpty());
}

TEST_P(Hosted, AnEntryIsKeptWhenAnotherKeyDoesNotFindItsSandbox) {
  const std::string id = create({.name = "box", .detached = true}).id();
  const fs::path file = service.state_folder() / "sandboxes" / id / "entry.json";
  write_host_file(file, Json::parse(read_host_file(file)).with({{"account", "another"}}).dump());
  service.control(Json::object({{"lose", true}}));
  std::string said;
  EXPECT_THAT(provider.collect_garbage({.on_progress = [&](auto& each) { said += each.text; }}),
              IsEmpty());
  EXPECT_THAT(said, HasSubstr(id + " was made with another key"));
  EXPECT_FAILS(conflict, id, create({.name = "box"}));
  EXPECT_TRUE(provider.destroy("box"));
  EXPECT_THAT(provider.list(), IsEmpty());
}

TEST_P(Hosted, APolicyIsEnforcedExactlyOrRefusedBeforeAnythingIsMade) {
  using enum NetworkMode;
  std::size_t enforced = 0;
  for (const NetworkPolicy& policy :
       std::vector<NetworkPolicy>{{deny_all},
                                  {deny_all, {"a.test", "*.b.test"}},
                                  {deny_all, {"192.0.2.0/24"}},
                                  {deny_all, {"a.test:443"}},
                                  {deny_all, {"*.a.test"}, {"b.a.test"}},
                                  {allow_all, {}, {"a.test"}},
                                  {allow_all, {}, {"192.0.2.0/24"}}}) {
    service.inject("create", "none", 0);
    try {
      const Sandbox sandbox = create({.network = policy});
      EXPECT_EQ(policy_in_force(), policy);
      ++enforced;
      if (!has(Capability::network_change)) continue;
      for (const NetworkPolicy& next : {NetworkPolicy{allow_all}, policy}) {
        sandbox.network().set_policy(next);
        EXPECT_EQ(policy_in_force(), next);
      }
      if (!has(Capability::stop)) continue;
      sandbox.stop();
      sandbox.start();
      EXPECT_EQ(policy_in_force(), policy);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), unsupported) << error.what();
      EXPECT_THAT(service.times_of("create"), IsEmpty());
    }
  }
  EXPECT_EQ(enforced > 0, has(Capability::network));
  EXPECT_EQ(enforced > 1, has(Capability::network_rules));
}

TEST_P(Hosted, ASnapshotStaysAtTheServiceUntilNothingNeedsIt) {
  if (!has(Capability::snapshot)) GTEST_SKIP() << GetParam() << " does not support snapshot";
  const Sandbox source = create();
  const Snapshot snapshot = source.snapshot();
  EXPECT_EQ(output_of(source, "echo running"), "running\n");
  const Sandbox copy = create({.from = snapshot});
  provider.delete_snapshot(snapshot);
  EXPECT_EQ(service.control()["snapshots"], 1);
  copy.destroy();
  EXPECT_EQ(service.control()["snapshots"], 0);
}

TEST_P(Hosted, ConnectionsAreKeptAndACommandIsOneRequest) {
  const Sandbox sandbox = create();
  const std::uint64_t before = service.control()["connections"].count();
  service.inject("execute", "none", 0);
  for (int i = 0; i < 10; ++i) sandbox.files().exists("/");
  EXPECT_EQ(service.times_of("execute").size(), 10U);
  EXPECT_EQ(service.control()["connections"].count() - before, 3U);  // Made by `control`.
}

TEST_P(Hosted, RawReachesTheServiceWithTheKey) {
  const Sandbox sandbox = create();
  const RemoteSandbox& raw = sandbox.raw<RemoteSandbox>();
  EXPECT_THAT(raw.native_id(), Not(IsEmpty()));
  EXPECT_EQ(raw.request("GET", "/no-such-route").status, 404);
  EXPECT_FAILS(invalid_input, "'/'", raw.request("GET", "http://127.0.0.1:1/"));
}

INSTANTIATE_TEST_SUITE_P(, Hosted,
                         testing::Values("e2b", "daytona", "vercel", "upstash", "box", "railway"),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace sandfork::test
