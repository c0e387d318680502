// Tests a rename or a file write that is cut short, and what happens during one that takes long.
#include <csignal>
#include <future>

#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class Interruption : public OwnStore {
 protected:
  static std::string describe(const Sandbox& sandbox) {
    return output_of(sandbox, {"/editor"}, {.input = "describe\n"});
  }

  /// Whether the top layer of that store item has a `.sandfork-` file whose name contains `word`.
  bool has_own_name(const fs::path& item, const std::string& folder,
                    const std::string& word) const {
    std::error_code missing;
    return std::ranges::any_of(fs::directory_iterator(layer_of(item) / "tree" / folder, missing),
                               [&](const fs::directory_entry& entry) {
                                 const std::string name = entry.path().filename();
                                 return name.starts_with(".sandfork-") &&
                                        name.find(word) != std::string::npos;
                               });
  }

  static fs::path item_of(const Sandbox& sandbox) { return "sandboxes" / fs::path(sandbox.id()); }

  static pid_t keeper_of(const Sandbox& sandbox) {
    const auto keeper = sandbox.raw<LocalSandbox>().keeper_pid();
    if (!keeper) throw std::runtime_error("the sandbox has no keeper");
    return *keeper;
  }

  static void kill_and_await(pid_t pid) {
    ::kill(pid, SIGKILL);
    EXPECT_TRUE(eventually([&] { return !Procfs().status(pid); }));
  }

  /// The oldest child of a process that runs init's program.
  static pid_t init_below(pid_t parent) {
    const Procfs proc;
    for (const auto& [pid, status] : proc.all()) {
      if (status.parent == parent && proc.read(pid, "comm") == "sandfork-init\n") return pid;
    }
    throw std::runtime_error("there is no such process");
  }
};

class LongRename : public Interruption {
 protected:
  void SetUp() override {
    Interruption::SetUp();
    std::string edits = "mkdir a\n";
    for (int i = 0; i < 2000; ++i) {
      const std::string folder = "a/" + std::to_string(i / 100);
      if (i % 100 == 0) edits += "mkdir " + folder + "\n";
      edits += "write " + folder + "/" + std::to_string(i) + " text\n";
    }
    const Sandbox source = create();
    output_of(source, {"/editor"}, {.input = edits});
    before = describe(source);
    source.snapshot({.name = "whole"});
  }

  Sandbox restore() const { return create({.from = "whole", .detached = true}); }

  bool is_rebuilding(const Sandbox& sandbox) const {
    return has_own_name(item_of(sandbox), "", "journal");
  }

  /// Returns once some files have moved. Init is then stopped, so the rename lasts until
  /// `carry_on`.
  Process begin_rename(const Sandbox& sandbox, Timeout timeout = {}) {
    StartOptions options{.open_stdin = true};
    options.timeout = timeout;
    Process process = sandbox.processes().start({"/editor"}, options);
    init_ = init_below(keeper_of(sandbox));
    process.write("rename a b\n");
    process.close_stdin();
    EXPECT_TRUE(eventually([&] {
      return fs::exists(layer_of(item_of(sandbox)) / "tree/workspace/a") &&
             has_own_name(item_of(sandbox), "workspace", "directory");
    }));
    ::kill(init_, SIGSTOP);
    EXPECT_TRUE(is_rebuilding(sandbox));
    return process;
  }

  void carry_on() const { ::kill(init_, SIGCONT); }
  pid_t init() const { return init_; }

  std::string before;

 private:
  pid_t init_ = 0;
};

TEST_F(LongRename, LeavesNoTraceIfTheKeeperOrInitIsKilled) {
  for (const std::string first : {"snapshot", "diff", "command"}) {
    for (const bool kills_keeper : {true, false}) {
      SCOPED_TRACE(first + (kills_keeper ? " after the keeper" : " after init"));
      const Sandbox sandbox = restore();
      Process rename = begin_rename(sandbox);
      ::kill(kills_keeper ? keeper_of(sandbox) : init(), SIGKILL);
      if (!kills_keeper) rename.wait();
      const auto status = kills_keeper ? SandboxStatus::stopped : SandboxStatus::running;
      ASSERT_TRUE(eventually([&] { return sandbox.info().status == status; }));
      if (first == "snapshot") {
        const Snapshot halfway = sandbox.snapshot();
        EXPECT_THAT(provider.diff(halfway), IsEmpty());
        EXPECT_EQ(describe(create({.from = halfway})), before);
      } else if (first == "diff") {
        EXPECT_THAT(sandbox.diff(), IsEmpty());
      }
      EXPECT_EQ(sandbox.info().status, status);
      sandbox.start();
      EXPECT_EQ(describe(sandbox), before);
      EXPECT_THAT(sandbox.diff(), IsEmpty());
    }
  }
}

TEST_F(LongRename, EndsAtItsTimeoutAndSparesTheCommandsThatItFroze) {
  const Sandbox sandbox = restore();
  StartOptions options{.open_stdin = true};
  options.timeout = 2s;
  Process bystander = sandbox.processes().start({"/editor"}, options);
  Process rename = begin_rename(sandbox, 2s);
  // The bystander's timeout would have come first.
  EXPECT_TRUE(rename.wait().timed_out);
  EXPECT_TRUE(is_rebuilding(sandbox));
  carry_on();
  bystander.write("describe\n");
  bystander.close_stdin();
  const RunResult result = bystander.wait();
  EXPECT_FALSE(result.timed_out);
  EXPECT_EQ(result.out, before);
  EXPECT_THAT(sandbox.diff(), IsEmpty());
}

TEST_F(LongRename, FinishesWhileAnotherCommandIsKilledAndASnapshotWaits) {
  const Sandbox sandbox = restore();
  Process killed = sandbox.processes().start({"/probe", "sleep"});
  Process spared = sandbox.processes().start({"/editor"}, {.open_stdin = true});
  Process rename = begin_rename(sandbox);
  auto snapshot = std::async(std::launch::async, [&] { return sandbox.snapshot(); });
  // The keeper still answers, though the snapshot is waiting.
  EXPECT_EQ(snapshot.wait_for(50ms), std::future_status::timeout);
  EXPECT_EQ(sandbox.processes().list().size(), 3U);
  carry_on();
  killed.kill();
  EXPECT_EQ(rename.wait().out, "ok\n");

  const std::string after = replace_all(before, "./a", "./b");
  EXPECT_THAT(describe(create({.from = snapshot.get()})), testing::AnyOf(before, after));
  spared.write("describe\n");
  spared.close_stdin();
  EXPECT_EQ(spared.wait().out, after);
}

TEST_F(Interruption, OfARenameInAnEarlierReleaseIsUndoneInARestore) {
  const Sandbox source = create();
  output_of(source, {"/editor"}, {.input = "mkdir a\nwrite a/1 x\nwrite a/2 x\n"});
  const std::string whole = describe(source);
  output_of(source, {"/editor"},
            {.input = "mkdir .sandfork-0123456789abcdef\nrename a/1 .sandfork-0123456789abcdef/1\n"
                      "symlink /.sandfork-rebuild /workspace/.sandfork-0123456789abcdef/a\n",
             .user = "root"});
  EXPECT_EQ(describe(source.fork().at(0)), whole);
}

TEST_F(Interruption, OfAFileWriteLeavesTheOldContentAndNothingElse) {
  for (const std::string victim : {"keeper", "init", "worker", "nobody"}) {
    SCOPED_TRACE(victim);
    const Sandbox sandbox = create({.detached = true});
    sandbox.files().write("file", "old");
    const Snapshot before = sandbox.snapshot();
    const auto expect_no_change = [&] {
      EXPECT_THAT(sandbox.diff({.since = before}), IsEmpty());
      EXPECT_THAT(provider.diff(sandbox.snapshot(), {.since = before}), IsEmpty());
    };
    const Source interrupted = [&](std::span<char>) -> std::size_t {
      EXPECT_TRUE(eventually([&] { return has_own_name(item_of(sandbox), "workspace", "file"); }));
      const pid_t keeper = keeper_of(sandbox);
      if (victim == "keeper") ::kill(keeper, SIGKILL);
      if (victim == "init") kill_and_await(init_below(keeper));
      if (victim == "worker") ::kill(init_below(init_below(keeper)), SIGKILL);
      if (victim == "nobody") expect_no_change();
      throw Error(cancelled, "the write is cut short");
    };
    EXPECT_FAILS(cancelled, "cut short", sandbox.files().write("file", interrupted));
    expect_no_change();
    sandbox.start();
    EXPECT_EQ(sandbox.files().list(".").size(), 1U);
  }
}

}  // namespace
}  // namespace sandfork::test
