// Kills sandfork's processes at every step. What was acknowledged must be whole, the rest whole or
// absent, and nothing left after `gc`. SANDFORK_CRASH_KILLS makes the random test longer.
#include "support/crash.hpp"

#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "base/ids.hpp"
#include "base/sys/process.hpp"
#include "base/sys/procfs.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

constexpr Limits kWithCgroup{.memory = std::uint64_t{256} << 20U};

/// A snapshot's name is what its files hold, so any that is there can be checked.
class Crash : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    fs::create_directory(promised_);
  }

  static void fill(const Sandbox& sandbox, const std::string& name) {
    sandbox.files().write("dir/file", name);
  }

  void save(const Sandbox& sandbox, const std::string& name) const {
    fill(sandbox, name);
    sandbox.snapshot({.name = name});
    promise(name);
  }

  void promise(const std::string& name) const { write_host_file(promised_ / name, ""); }

  void forget(const std::string& name) const {
    fs::remove(promised_ / name);
    provider.delete_snapshot(name);
  }

  void work_for_ever() const {
    for (;;) {
      const Sandbox sandbox = create({.limits = kWithCgroup});
      for (int round = 0; round < 40; ++round) {
        const std::string name = random_id("saved") + ".name";
        if (round == 20) sandbox.processes().start({"/probe", "sleep"});
        save(sandbox, name);
        if (round % 7 == 0) sandbox.fork().at(0).rollback(name);
        if (round % 13 == 0) provider.collect_garbage();
        if (round % 8 != 0) forget(name);
      }
    }
  }

  void expect_snapshots_whole() const {
    for (const auto& entry : fs::directory_iterator(promised_)) {
      EXPECT_TRUE(provider.find_snapshot(entry.path().filename().string())) << entry.path();
    }
    for (const Snapshot& snapshot : provider.list_snapshots()) {
      const Sandbox copy = create({.from = snapshot});
      EXPECT_EQ(copy.files().read("dir/file"), snapshot.name);
      if (!copy.files().exists("large")) continue;
      std::string large(std::size_t{5} << 20U, 'a');
      EXPECT_TRUE(copy.files().read("large") ==
                  large.replace(snapshot.name.size() * 4096, snapshot.name.size(), snapshot.name));
    }
  }

  void expect_recovery() const {
    EXPECT_THAT(provider.check(), IsEmpty());
    expect_snapshots_whole();
    for (const SandboxInfo& info : provider.list()) {
      if (!info.detached) continue;
      const Sandbox sandbox = provider.connect(info.id);
      sandbox.stop();
      sandbox.start();
      EXPECT_TRUE(sandbox.files().exists("/probe"));
      sandbox.destroy();
    }
    provider.collect_garbage();
    expect_snapshots_whole();
    for (const Snapshot& snapshot : provider.list_snapshots()) forget(snapshot.name);
    expect_nothing_left();
  }

  void expect_nothing_left() const {
    EXPECT_TRUE(eventually([&] { return processes().empty(); }));
    provider.collect_garbage();
    for (const char* folder : {"sandboxes", "snapshots", "drafts", "trash", "retired", "unflushed",
                               "names/sandboxes", "names/snapshots"}) {
      EXPECT_THAT(listing(folder), IsEmpty()) << folder;
    }
    EXPECT_EQ(listing("layers").size(), 1U);
    EXPECT_TRUE(!fs::exists(in_store("copies")) || listing("copies").empty());
    EXPECT_TRUE(eventually([&] { return std::ranges::includes(empty_before_, empty_cgroups()); }))
        << testing::PrintToString(empty_cgroups());
    EXPECT_THAT(read_host_file("/proc/self/mountinfo"), Not(HasSubstr(home.string())));
  }

  /// Crashes the scenario at each step. Odd steps kill all processes at once, as a container's end
  /// does.
  void at_every_step(
      const std::function<void()>& prepare, const std::function<void()>& scenario,
      const std::function<bool()>& is_enough = [] { return false; }) {
    int step = 0;
    for (bool crashed = true; crashed && !HasFailure(); ++step) {
      SCOPED_TRACE("step " + std::to_string(step));
      prepare();
      const Victims victims = step % 2 == 0 ? Victims::the_one : Victims::all;
      // Survivors finish the work, so the store shows how far it came only if all were killed.
      crashed = crash_at_step(step, victims, scenario) && (!is_enough() || victims != Victims::all);
      expect_recovery();
    }
    // The count depends on how much background maintenance has done before the scenario begins.
    EXPECT_GT(step, 10);
    RecordProperty("steps", step);
  }

 private:
  /// Cgroups that have processes belong to other stores, which share the folder.
  static std::set<fs::path> empty_cgroups() {
    std::set<fs::path> found;
    for (const isolation::Cgroup& place : isolation::plan_cgroups("name", {}, kWithCgroup.memory)) {
      for (const auto& entry : fs::directory_iterator(fs::path(place.path).parent_path())) {
        if (entry.path().filename().string().starts_with("sandfork-") &&
            std::ifstream(entry.path() / "cgroup.procs").peek() == EOF)
          found.insert(entry);
      }
    }
    return found;
  }

  fs::path promised_ = scratch / "promised";
  std::set<fs::path> empty_before_ = empty_cgroups();
};

void nothing() {}

TEST_F(Crash, AtEveryStepOfCreateAndDestroy) {
  at_every_step(nothing, [&] {
    begin_counting();
    create({.name = "box", .limits = kWithCgroup});
  });
}

TEST_F(Crash, AtEveryStepOfBothKindsOfSnapshot) {
  at_every_step(nothing, [&] {
    const Sandbox sandbox = create({.detached = true});
    begin_counting();
    save(sandbox, "idle");
    sandbox.processes().start({"/probe", "sleep"});
    save(sandbox, "running");
    sandbox.stop();
  });
}

TEST_F(Crash, AtEveryStepOfStoringPruningAndRebuildingALargeFile) {
  const auto change = [](const Sandbox& sandbox, const std::string& name) {
    output_of(sandbox, {"/editor"}, {.input = "fill large 0\nmark large " + name + "\n"});
  };
  at_every_step(nothing, [&] {
    const Sandbox sandbox = create({.detached = true});
    sandbox.processes().start({"/probe", "sleep"});
    for (const std::string name : {"base", "delta", "taken-over"}) {
      change(sandbox, name);
      fill(sandbox, name);
      if (name == "taken-over") {
        forget("base");
        begin_counting();
      }
      sandbox.snapshot({.name = name});
      promise(name);
    }
    create({.from = "delta"});
    sandbox.stop();
  });
}

TEST_F(Crash, AtEveryStepOfRollbackAndFork) {
  at_every_step([&] { save(create(), "saved"); },
                [&] {
                  const Sandbox sandbox = create({.detached = true});
                  begin_counting();
                  sandbox.rollback("saved");
                  const auto forks = sandbox.fork({.detached = true});
                  forks[0].stop();
                  sandbox.stop();
                });
}

TEST_F(Crash, AtEveryStepOfAMerge) {
  const auto stack_layers = [&] {
    const Sandbox sandbox = create({.name = "box", .detached = true});
    for (int layer = 1; layer < 16; ++layer) {
      fill(sandbox, "unsaved");
      sandbox.fork();
    }
    fill(sandbox, "merged");
    sandbox.stop();
  };
  // The test can stop once a layer is freed, since the merge frees the rest in the same way.
  const auto has_freed_a_layer = [&] {
    EXPECT_TRUE(eventually([&] { return processes().empty(); }));
    const std::size_t layers = listing("layers").size();
    return layers > 10 && layers < 17;  // With fewer, the survivors have finished the work.
  };
  at_every_step(
      stack_layers,
      [&] {
        begin_counting();
        provider.connect("box").snapshot({.name = "merged"});
      },
      has_freed_a_layer);
}

TEST_F(Crash, AtEveryStepOfDeleteAndGc) {
  const auto leave_garbage = [&] {
    const Sandbox sandbox = create();
    save(sandbox, "deleted");
    save(sandbox, "kept");
    sandbox.destroy();
    in_child([&] {
      const Sandbox abandoned = create({.from = "kept", .limits = kWithCgroup});
      ::kill(abandoned.raw<LocalSandbox>().keeper_pid().value_or(::getpid()), SIGKILL);
      ::raise(SIGKILL);
    });
  };
  at_every_step(leave_garbage, [&] {
    begin_counting();
    forget("deleted");
    provider.collect_garbage();
  });
}

TEST_F(Crash, AtRandomMoments) {
  std::mt19937 random(1);
  const int kills = count_from_environment("SANDFORK_CRASH_KILLS", 30);
  for (int done = 0; done < kills && !HasFailure();) {
    const pid_t client = start_child([&] { work_for_ever(); });
    std::this_thread::sleep_for(random() % 600'000 * 1us);
    // Kill a few of sandfork's processes, and then the client if it has not given up.
    for (auto count = random() % 4; count > 0; --count) {
      const std::vector<pid_t> victims = processes();
      if (!victims.empty() && ::kill(victims[random() % victims.size()], SIGKILL) == 0) ++done;
      std::this_thread::sleep_for(random() % 20'000 * 1us);
    }
    ::kill(client, SIGKILL);
    int status = 0;
    ::waitpid(client, &status, 0);
    if (WIFSIGNALED(status)) ++done;
    expect_recovery();
  }
}

TEST_F(Crash, ManyClientsShareOneStore) {
  std::vector<pid_t> clients;
  while (clients.size() < 16) {
    clients.push_back(start_child([&] {
      std::optional<SnapshotRef> last;
      for (int round = 0; round < 20; ++round) {
        const Sandbox sandbox = create({.from = last});
        const std::string name = random_id("saved") + ".name";
        if (round % 2 == 0) sandbox.processes().start({"/probe", "sleep"});
        save(sandbox, name);
        if (last) forget(last->id_or_name);
        last = name;
        provider.list();
        if (round % 10 == 0) provider.collect_garbage();
      }
      ::_exit(42);
    }));
  }
  for (const pid_t client : clients) {
    int status = 0;
    ::waitpid(client, &status, 0);
    EXPECT_EQ(shell_status(status), 42);
  }
  EXPECT_EQ(provider.list_snapshots().size(), 16U);
  expect_recovery();
}

}  // namespace
}  // namespace sandfork::test
