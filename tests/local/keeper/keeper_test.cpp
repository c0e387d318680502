// What only the local provider promises about the life of a sandbox.
#include <linux/netlink.h>
#include <seccomp.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "base/log.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

using Keeper = OwnStore;

int keeper_of(const Sandbox& sandbox) {
  return sandbox.raw<LocalSandbox>().keeper_pid().value_or(0);
}

TEST_F(Keeper, AnImageOfOneStaticProgramIsEnough) {
  const Sandbox sandbox = create();
  sandbox.files().write("/tmp/file", "text");
  EXPECT_EQ(output_of(sandbox.fork().at(0), {"/probe", "cat", "/tmp/file"}), "text");
  EXPECT_EQ(sandbox.files().stat("/tmp").mode, 01777U);
  EXPECT_EQ(sandbox.run("echo no shell").exit_code, 127);
}

TEST_F(Keeper, RawAccessIsTyped) {
  const Sandbox sandbox = create();
  EXPECT_EQ(read_host_file("/proc/" + std::to_string(keeper_of(sandbox)) + "/comm"),
            "sandfork-keeper\n");
  EXPECT_FAILS(invalid_input, "native object", sandbox.raw<std::exception>());
}

TEST_F(Keeper, AKernelWithoutNftablesHasOnlyDenyAll) {
  const int status = in_child([&] {
    // What a kernel without nfnetlink answers.
    scmp_filter_ctx filter = ::seccomp_init(SCMP_ACT_ALLOW);
    const scmp_arg_cmp netfilter{2, SCMP_CMP_EQ, NETLINK_NETFILTER, 0};
    ::seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket), 1,
                             &netfilter);
    ::seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);
    if (::seccomp_load(filter) != 0) ::_exit(2);

    EXPECT_FAILS(unsupported, "modprobe -a nf_tables nft_tproxy", create());
    EXPECT_THAT(provider.list(), IsEmpty());
    const Diagnosis last = provider.diagnose().back();
    EXPECT_TRUE(last.id == "network" && last.verdict == Diagnosis::Verdict::failed);
    const Sandbox closed = create({.network = NetworkPolicy{}, .host_ports = {{80}}});
    EXPECT_FAILS(unsupported, "TPROXY", closed.network().set_policy({NetworkMode::allow_all}));
    EXPECT_EQ(closed.info().network, NetworkPolicy{});
    closed.destroy();
    ::_exit(HasFailure() ? 1 : 3);
  });
  if (WEXITSTATUS(status) == 2)
    GTEST_SKIP() << "only root can load a filter and keep newuidmap working";
  EXPECT_EQ(WEXITSTATUS(status), 3);
}

TEST_F(Keeper, AnImportedSnapshotGrantsNothingOfTheHost) {
  const Sandbox source = create({.network = {{NetworkMode::allow_all, {"10.0.0.0/8"}, {"a.test"}}},
                                 .host_ports = {{22}},
                                 .secrets = {{{"PATH", "https://b.test"}}}});
  provider.export_snapshot(source.snapshot(), scratch / "file");
  std::string notices;
  const Snapshot imported = provider.import_snapshot(
      scratch / "file",
      {.on_progress = [&](const Progress& progress) { notices += progress.text; }});
  EXPECT_THAT(notices, HasSubstr("--allow 10.0.0.0/8 --host-port 22 --secret PATH@https://b.test"));
  const SandboxInfo info = create({.from = imported}).info();
  EXPECT_EQ(info.network, (NetworkPolicy{NetworkMode::allow_all, {}, {"a.test"}}));
  EXPECT_TRUE(info.host_ports.empty() && info.secrets.empty());
}

TEST_F(Keeper, AClientsCrashEndsOnlyItsScopedSandboxes) {
  const int status = in_child([&] {
    const Sandbox running = create();
    const Sandbox stopped = create();
    stopped.stop();
    const Sandbox detached = create({.name = "survivor", .detached = true});
    ::raise(SIGKILL);
  });
  ASSERT_EQ(status, SIGKILL);
  EXPECT_TRUE(eventually([&] { return provider.list().size() == 1; }));
  EXPECT_TRUE(provider.connect("survivor").files().exists("/probe"));
}

TEST_F(Keeper, AForkedChildDoesNotDestroyItsParentsSandbox) {
  auto sandbox = std::make_unique<Sandbox>(create());
  ASSERT_EQ(in_child([&] { sandbox.reset(); }), 0);
  EXPECT_TRUE(sandbox->files().exists("/probe"));
}

TEST_F(Keeper, OutlivesTheThreadThatCreatedIt) {
  std::vector<Sandbox> made;
  std::thread([&] { made.push_back(create()); }).join();
  EXPECT_TRUE(made.at(0).files().exists("/probe"));
}

TEST_F(Keeper, ItsDeathStopsTheSandboxAndLosesNoFile) {
  const Sandbox sandbox = create({.detached = true});
  for (const int signal : {SIGKILL, SIGTERM}) {
    sandbox.files().write("file", std::to_string(signal));
    const int keeper = keeper_of(sandbox);
    ASSERT_GT(keeper, 0);
    ::kill(keeper, signal);
    ASSERT_TRUE(eventually([&] { return sandbox.info().status == SandboxStatus::stopped; }));
    sandbox.start();
    EXPECT_EQ(sandbox.files().read("file"), std::to_string(signal));
  }
}

TEST_F(Keeper, LogsTheDeathOfARelayOrAnInitWithTheSandboxsId) {
  for (const auto& [program, message] :
       {std::pair("sandfork-relay"s, "the sandbox's network is closed"s),
        std::pair("sandfork-init"s, "init ended unexpectedly"s)}) {
    const Sandbox sandbox = create();
    sandbox.ports().expose(80);
    const std::string keeper = std::to_string(keeper_of(sandbox));
    std::istringstream children(
        read_host_file(fs::path("/proc") / keeper / "task" / keeper / "children"));
    for (pid_t child = 0; children >> child;) {
      if (read_host_file("/proc/" + std::to_string(child) + "/cmdline").starts_with(program))
        ::kill(child, SIGKILL);
    }
    const std::string line = sandbox.id() + ": " + message;
    EXPECT_TRUE(eventually([&] {
      return read_host_file(log_path(home)).find(line) != std::string::npos;
    })) << program;
  }
}

TEST_F(Keeper, AClientLogsADamagedRecordWithTheSandboxsId) {
  const Sandbox sandbox = create();
  write_host_file(in_store("sandboxes") / sandbox.id() / "record.json", "{}");
  sandbox.info();
  EXPECT_THAT(read_host_file(log_path(home)), HasSubstr(sandbox.id() + ": the record of"));
}

TEST_F(Keeper, OrdinaryUseLogsNothing) {
  for (int round = 0; round < 5; ++round) {
    const Sandbox sandbox = create({.host_ports = {{80}}});
    sandbox.ports().expose(81);
    sandbox.files().write("file", "text");
    provider.delete_snapshot(sandbox.snapshot());
    sandbox.processes().start({"/probe", "sleep"});
    sandbox.fork();
    sandbox.stop();
    sandbox.start();
  }
  ASSERT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_EQ(read_host_file(log_path(home)), "");
}

TEST_F(Keeper, ACreationThatIsCutShortAtAnyMomentLeavesNothing) {
  int cut_short = 0;
  for (auto delay = 0us; delay < 12ms; delay += 200us) {
    const std::stop_source source;
    const std::jthread canceller([&] {
      std::this_thread::sleep_for(delay);
      source.request_stop();
    });
    try {
      create({.name = "box", .detached = true, .stop = source.get_token()}).destroy();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), cancelled) << error.what();
      ++cut_short;
    }
    ASSERT_THAT(listing("sandboxes"), IsEmpty());
    ASSERT_THAT(listing("drafts"), IsEmpty());
  }
  EXPECT_GT(cut_short, 0);
  EXPECT_FAILS(timeout, "1 ms", create({.detached = true, .timeout = 1ms}));
  EXPECT_TRUE(holds_only_images());
}

TEST_F(Keeper, AFailedCreationLeavesNothing) {
  EXPECT_FAILS(not_found, "'ghost'", create({.name = "box", .user = "ghost"}));
  EXPECT_THAT(listing("trash"), IsEmpty());
  EXPECT_EQ(listing("layers").size(), 1U);
}

TEST_F(Keeper, OnlyOneOfManyRacersGetsAName) {
  std::vector<std::jthread> racers;
  while (racers.size() < 8) {
    racers.emplace_back([&] {
      try {
        create({.name = "box", .detached = true});
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), conflict) << error.what();
      }
    });
  }
  racers.clear();
  EXPECT_THAT(listing("sandboxes"), ElementsAre(provider.connect("box").id()));
}

TEST_F(Keeper, OnlyADurableSandboxHonoursFsync) {
  const auto mounts = [&](bool durable) {
    return output_of(create({.durable = durable}), {"/probe", "cat", "/proc/mounts"});
  };
  EXPECT_THAT(mounts(false), HasSubstr("volatile"));
  EXPECT_THAT(mounts(true), Not(HasSubstr("volatile")));
}

TEST_F(Keeper, TheStoresPathMayBeLongAndOdd) {
  const Provider odd = local({.home = scratch / std::string(200, 'x') / "a b,c:d\\"});
  odd.import_image(scratch / "image.tar", "tiny");
  const Sandbox sandbox = create_sandbox({.provider = odd, .image = "tiny"});
  EXPECT_TRUE(sandbox.fork().at(0).files().exists("/probe"));
  sandbox.destroy();
  odd.delete_image("tiny");
}

}  // namespace
}  // namespace sandfork::test
