// Makes random changes in a busy sandbox, and compares each live snapshot with what the sandbox
// itself saw. SANDFORK_MODEL_SEEDS makes the tests longer.
#include <csignal>
#include <future>
#include <random>

#include "base/text/strings.hpp"
#include "local/snapshotter/live_fixture.hpp"

namespace sandfork::test {
namespace {

/// How many directories and files the kernel lets the snapshotter watch.
enum class Watches : std::uint8_t { all, few, none };

// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest asks for it.
class LiveModel : public BusySandbox, public testing::WithParamInterface<Watches> {
 protected:
  struct Saved {
    Snapshot snapshot;
    std::string description;
  };

  std::size_t below(std::size_t count) { return random_() % count; }

  std::string random_path() {
    std::string path(1, "abc"[below(3)]);
    for (std::size_t depth = below(3); depth > 0; --depth) path += "/"s + "abc"[below(3)];
    return path;
  }

  template <std::size_t Size>
  std::string one_of(const std::array<const char*, Size>& words) {
    return words.at(below(Size));
  }

  std::string random_edit() {
    const std::string number = " " + std::to_string(below(100'000)) + "\n";
    const std::string large = one_of(std::array{" large", " a/large"});
    const std::size_t choice = below(100);
    if (choice < 50) {
      return one_of(std::array{"write", "write", "write", "append", "append", "mkdir", "mkdir",
                               "mkdir", "mkdir", "symlink", "chmod", "touch", "note", "unnote",
                               "remove", "access", "open", "map"}) +
             " " + random_path() + number;
    }
    if (choice < 72) {
      return one_of(std::array{"rename ", "exchange ", "link ", "link "}) + random_path() + " " +
             random_path() + "\n";
    }
    if (choice < 76) {  // A link is made, used and removed, in a directory that comes and goes.
      const std::string path = random_path();
      return below(2) == 0 ? "mkdir t\nlink " + path + " t/t\nappend t/t" + number + "remove t\n"
                           : "mkdir t\nwrite t/t" + number + "link t/t " + path + "\naccess " +
                                 path + "\nremove t\n";
    }
    if (choice < 83) return one_of(std::array{"poke -", "poke -", "poke -", "release -"}) + number;
    if (choice < 85) return "fill" + large + number;
    if (choice < 87)
      return one_of(std::array{"link", "rename"}) + large + " " + random_path() + "\n";
    return one_of(std::array{"patch", "patch", "patch", "direct", "resize", "punch", "note",
                             "unnote", "map", "submit"}) +
           large + number + "await\n";
  }

  std::string random_edits(std::size_t most) {
    std::string edits;
    for (std::size_t count = below(most + 1); count > 0; --count) edits += random_edit();
    return edits;
  }

  /// Starts a sandbox that has files in a lower layer too. They have no hard links, whose count a
  /// merge may change.
  void begin(int seed) {
    random_.seed(static_cast<unsigned>(seed));
    std::string edits = "fill large 1\n";
    for (int count = 0; count < 12; ++count)
      edits += "mkdir " + random_path() + "\nwrite " + random_path() + " old\n";
    const Sandbox lower = create();
    output_of(lower, {"/editor"}, {.input = edits});
    start({.from = lower.snapshot()});
    if (GetParam() == Watches::few) set_quota("max_fanotify_marks", 4);
    if (GetParam() == Watches::none) set_quota("max_fanotify_groups", 0);
  }

  /// Changes are made while the kernel's queue of events is full.
  void overflow_and_edit() {
    const pid_t snapshotter = snapshotter_pid();
    ASSERT_NE(snapshotter, 0);
    const std::string limit(trimmed(read_host_file("/proc/sys/fs/fanotify/max_queued_events")));
    ::kill(snapshotter, SIGSTOP);
    edit("flood flood " + std::to_string(std::min(std::stoi(limit), 100'000) + 1) + "\n" +
         random_edits(30));
    ::kill(snapshotter, SIGCONT);
  }

  void check_and_delete(std::size_t index) {
    EXPECT_EQ(describe(saved[index].snapshot), saved[index].description);
    provider.delete_snapshot(saved[index].snapshot);
    saved.erase(saved.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void for_each_seed(const std::function<void()>& test) {
    const int seeds = count_from_environment("SANDFORK_MODEL_SEEDS", 2);
    for (int seed = 1; seed <= seeds && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      begin(seed);
      test();
      while (!saved.empty()) check_and_delete(below(saved.size()));
      EXPECT_THAT(provider.check(), IsEmpty());
    }
  }

  std::vector<Saved> saved;

 private:
  std::mt19937_64 random_{1};
};

TEST_P(LiveModel, EachSnapshotEqualsTheSandbox) {
  for_each_seed([&] {
    std::string history;
    for (int round = 0; round < 80 && !HasFailure(); ++round) {
      if (round == 50) overflow_and_edit();
      const std::string edits = random_edits(12);
      history += edits + "--\n";
      edit(edits);
      if (below(8) == 0) std::this_thread::sleep_for(25ms);
      Snapshot snapshot = source().snapshot();
      saved.push_back({std::move(snapshot), describe(source())});
      if (below(2) == 0) {
        ASSERT_EQ(describe(saved.back().snapshot), saved.back().description) << history;
      }
      if (saved.size() > 6 || below(4) == 0) check_and_delete(below(saved.size()));
      if (below(40) == 0) provider.collect_garbage();
    }
  });
}

TEST_P(LiveModel, ASnapshotThatIsCopiedDuringChangesIsOfOneInstant) {
  for_each_seed([&] {
    int checked = 0;
    for (int round = 0; round < 60 && checked < 6 && !HasFailure(); ++round) {
      // These files are copied first, so that the sandbox is thawed between the scan and the rest.
      std::string ballast = "mkdir /ballast\n";
      for (int file = 0; file < 500; ++file)
        ballast += "write /ballast/" + std::to_string(file) + " text\n";
      edit(ballast + "write /step 0\n");
      std::vector<std::string> states{edit(describe_line())};
      auto snapshot = std::async(std::launch::async, [&] { return source().snapshot(); });
      do {
        edit("write /step changing\n" + random_edits(8) + "write /step " +
             std::to_string(states.size()) + "\n");
        states.push_back(edit(describe_line()));
      } while (snapshot.wait_for(1ms) == std::future_status::timeout);

      const Snapshot taken = snapshot.get();
      const auto step = parse_number<std::size_t>(create({.from = taken}).files().read("/step"));
      if (step) {
        saved.push_back({taken, states.at(*step)});
        if (*step > 0) ++checked;
      } else {
        provider.delete_snapshot(taken);
      }
    }
    EXPECT_GT(checked, 0);
  });
}

INSTANTIATE_TEST_SUITE_P(Watches, LiveModel,
                         testing::Values(Watches::all, Watches::few, Watches::none),
                         [](const testing::TestParamInfo<Watches>& each) {
                           return (std::array{"All", "Few", "None"}).at(each.index);
                         });

}  // namespace
}  // namespace sandfork::test
