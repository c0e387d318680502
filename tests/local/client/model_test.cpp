// Compares random work on sandboxes with the same work on plain directories.
// SANDFORK_MODEL_OPERATIONS makes the test longer. A lower layer breaks hard links, so those and
// the other hard cases of live snapshots are in local/snapshotter/live_model_test.cpp.
#include <random>

#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class Model : public OwnStore {
 protected:
  struct Live {
    Sandbox sandbox;
    fs::path plain;
    /// While this process runs, snapshots are live snapshots and not seals.
    std::optional<Process> sleeper{};
  };
  struct Saved {
    Snapshot snapshot;
    fs::path plain;
  };

  std::size_t below(std::size_t count) { return random_() % count; }

  fs::path copy_of(const fs::path& plain) {
    fs::path copy = scratch / std::to_string(++copies_);
    EXPECT_EQ(run_on_host("cp -a " + plain.string() + " " + copy.string()).status, 0);
    return copy;
  }

  std::string random_path() {
    std::string path(1, "abc"[below(3)]);
    for (std::size_t depth = below(4); depth > 0; --depth) path += "/"s + "abc"[below(3)];
    return path;
  }

  std::string random_edit() {
    constexpr std::array kOperations{"write",  "write",  "append",   "mkdir",   "mkdir",
                                     "mkdir",  "mkdir",  "mkdir",    "symlink", "chmod",
                                     "rename", "rename", "exchange", "remove",  "note"};
    const std::string operation = kOperations.at(below(kOperations.size()));
    const std::string path = random_path();
    const bool takes_path = operation == "rename" || operation == "exchange";
    return operation + " " + path + " " +
           (takes_path ? random_path() : std::to_string(below(100'000))) + "\n";
  }

  static void expect_same(const Sandbox& sandbox, const fs::path& plain,
                          const std::string& edits = "") {
    const std::string input = edits + "describe\n";
    const std::string expected =
        run_on_host("cd " + plain.string() + "; " + built_program("sandfork-editor"), input).out;
    ASSERT_THAT(expected, testing::EndsWith("ok\n"));
    ASSERT_EQ(output_of(sandbox, {"/editor"}, {.input = input}), expected) << edits;
  }

  /// Returns how many operations that was.
  int step() {
    Live& one = live[below(live.size())];
    const std::size_t choice = below(100);
    if (choice < 45) {
      std::string edits;
      const int count = 1 + static_cast<int>(below(8));
      for (int i = 0; i < count; ++i) edits += random_edit();
      expect_same(one.sandbox, one.plain, edits);
      return count;
    }
    if (choice < 80) {
      saved.push_back({one.sandbox.snapshot(), copy_of(one.plain)});
      if (saved.size() > 25) check_and_delete(below(saved.size()));
    } else if (choice < 87) {
      toggle_sleeper(one);
    } else if (choice < 92) {
      live.push_back({std::move(one.sandbox.fork().at(0)), copy_of(one.plain)});
      if (live.size() > 3) destroy(below(live.size()));
    } else if (choice < 96 && !saved.empty()) {
      const Saved& target = saved[below(saved.size())];
      one.sandbox.rollback(target.snapshot);
      one.sleeper.reset();
      fs::remove_all(std::exchange(one.plain, copy_of(target.plain)));
    } else if (choice < 98) {
      one.sandbox.stop();
      one.sleeper.reset();
      one.sandbox.start();
    } else {
      EXPECT_THAT(provider.collect_garbage(), IsEmpty());
      EXPECT_THAT(provider.check(), IsEmpty());
    }
    return 1;
  }

  static void toggle_sleeper(Live& one) {
    if (!one.sleeper) {
      one.sleeper = one.sandbox.processes().start({"/probe", "sleep"});
      return;
    }
    one.sleeper->kill();
    one.sleeper.reset();
  }

  void check_and_delete(std::size_t index) {
    expect_same(create({.from = saved[index].snapshot}), saved[index].plain);
    provider.delete_snapshot(saved[index].snapshot);
    fs::remove_all(saved[index].plain);
    saved.erase(saved.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void destroy(std::size_t index) {
    expect_same(live[index].sandbox, live[index].plain);
    fs::remove_all(live[index].plain);
    live.erase(live.begin() + static_cast<std::ptrdiff_t>(index));
  }

  std::vector<Live> live;
  std::vector<Saved> saved;

 private:
  std::mt19937_64 random_{1};
  int copies_ = 0;
};

TEST_F(Model, SandboxesBehaveAsPlainDirectories) {
  fs::create_directory(scratch / "first");
  live.push_back({create(), scratch / "first"});
  const int operations = count_from_environment("SANDFORK_MODEL_OPERATIONS", 2500);
  for (int done = 0; done < operations; done += step())
    ASSERT_FALSE(HasFailure()) << "after " << done;
  while (!saved.empty()) check_and_delete(0);
  while (!live.empty()) destroy(0);
}

}  // namespace
}  // namespace sandfork::test
