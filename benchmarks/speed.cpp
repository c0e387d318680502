// Holds the local provider against the kernel's floor, a bare chroot and bubblewrap. Each round
// measures all of them in turn, one at a time, so that they share the machine's moods.
//
// usage: sandfork-speed [ROUNDS]        The peers need root; anyone else gets our figures alone.
#include <unistd.h>

#include <filesystem>
#include <map>
#include <thread>

#include <fmt/core.h>

#include <sandfork/sandfork.hpp>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "bench/snapshot_restore.hpp"
#include "bench/stopwatch.hpp"
#include "chroot.hpp"
#include "floor.hpp"
#include "sandbox/home.hpp"
#include "store/catalog.hpp"
#include "store/layers.hpp"

namespace sandfork::benchmarks {
namespace {

using namespace std::chrono_literals;

/// Filling a sandbox takes seconds, so the large snapshots get fewer rounds.
constexpr std::size_t kLargeRounds = 9;

struct Row {
  const char* ours;
  const char* peer;
};

constexpr std::array<Row, 13> kRows{{
    {"create", "floor create"},
    {"create from a snapshot", "floor create"},
    {"the same with allow-all", "create from a snapshot"},
    {"snapshot", "floor create"},
    {"snapshot, 20,000 files", "floor create"},
    {"snapshot, 1 GiB", "floor create"},
    {"first run of true", "floor exec"},
    {"later run of true", "floor exec"},
    {"run of true in a shell", "floor exec"},
    {"run of true after a snapshot", "floor exec"},
    {"destroy", "floor destroy"},
    {"Load Runtimes", "chroot"},
    {"sandfork run -- true", "bwrap"},
}};

void run_program(const std::vector<std::string>& argv) {
  if (Child::spawn(argv).wait() != 0) fail(ErrorCode::internal, join(argv, " ") + " failed");
}

void run_inside(const Sandbox& sandbox, const Command& command) {
  if (!sandbox.run(command).ok()) fail(ErrorCode::internal, command.argv().back() + " failed");
}

class Speed {
 public:
  Speed() {
    create().destroy();  // Builds the image if it must.
    const store::Store store(open_dir(AT_FDCWD, home_ + "/store"));
    const std::string image = store::Images::path_of(store::Images(store).get("default").id);
    image_ = home_ + "/store/" + store::tree_path(store::require_layer(store, image));
    ids_ = store.ids();
  }

  void measure_lifecycle() {
    std::vector<Sandbox> made;
    Snapshot snapshot;
    settle();
    time("create", [&] { made.push_back(create()); });
    time("first run of true", [&] { run_inside(made[0], {"true"}); });
    time("later run of true", [&] { run_inside(made[0], {"true"}); });
    time("run of true in a shell", [&] { run_inside(made[0], "true"); });
    run_inside(made[0], "echo saved > marker");
    time("snapshot", [&] { snapshot = made[0].snapshot(); });
    time("run of true after a snapshot", [&] { run_inside(made[0], {"true"}); });
    time("destroy", [&] { made[0].destroy(); });
    settle();
    time("create from a snapshot", [&] { made.push_back(create(snapshot)); });
    time("Load Runtimes", [&] { run_inside(made[1], std::string(bench::kLoadRuntimes)); });
    made.clear();
    settle();
    time("the same with allow-all",
         [&] { made.push_back(create(snapshot, NetworkMode::allow_all)); });
    made.clear();
    provider_.delete_snapshot(snapshot);

    const std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("sandfork");
    settle();
    time("sandfork run -- true",
         [&] { run_program({program, "run", "--network", "deny-all", "--", "true"}); });
  }

  void measure_peers() {
    settle();
    const FloorTimes floor = measure_floor(image_, ids_, home_);
    samples_["floor create"].push_back(floor.create);
    samples_["floor exec"].push_back(floor.exec);
    samples_["floor destroy"].push_back(floor.destroy);
    samples_["chroot"].push_back(measure_in_chroot(image_, std::string(bench::kLoadRuntimes)));
    time("bwrap", [&] {
      run_program({"/usr/bin/bwrap", "--unshare-all", "--ro-bind", image_, "/", "--proc", "/proc",
                   "--dev", "/dev", "true"});
    });
  }

  void measure_large_snapshot(const std::string& name, const std::string& fill) {
    const Sandbox sandbox = create();
    run_inside(sandbox, fill);
    Snapshot snapshot;
    time(name, [&] { snapshot = sandbox.snapshot(); });
    sandbox.destroy();
    provider_.delete_snapshot(snapshot);
    settle();
  }

  /// In KiB, for each of `count` idle sandboxes that have run a command.
  std::size_t proportional_memory(std::size_t count,
                                  NetworkMode mode = NetworkMode::deny_all) const {
    std::vector<Sandbox> sandboxes;
    while (sandboxes.size() < count) run_inside(sandboxes.emplace_back(create({}, mode)), {"true"});
    settle();
    const auto processes = Procfs().all();
    std::size_t total = 0;
    for (const Sandbox& sandbox : sandboxes) {
      const auto keeper = sandbox.raw<LocalSandbox>().keeper_pid();
      for (const auto& [pid, status] : processes) {
        if (pid != keeper && status.parent != keeper) continue;
        const std::string usage =
            read_file(AT_FDCWD, fmt::format("/proc/{}/smaps_rollup", pid)).value_or("");
        total += std::stoul(usage.substr(usage.find("\nPss:") + 5));
      }
    }
    return total / count;
  }

  void print() const {
    fmt::print("| | Median | p95 | Peer | Its median | Ratio |\n|---|---|---|---|---|---|\n");
    for (const Row& row : kRows) {
      const bench::Summary ours = bench::summarize(samples_.at(row.ours));
      fmt::print("| {} | {:.2f} ms | {:.2f} ms |", row.ours, ours.median, ours.p95);
      if (samples_.contains(row.peer)) {
        const double peer = bench::summarize(samples_.at(row.peer)).median;
        fmt::print(" {} | {:.2f} ms | {:.2f} |", row.peer, peer, ours.median / peer);
      }
      fmt::print("\n");
    }
  }

 private:
  Sandbox create(std::optional<SnapshotRef> from = {},
                 NetworkMode mode = NetworkMode::deny_all) const {
    return create_sandbox(
        {.provider = provider_, .from = std::move(from), .network = NetworkPolicy{mode}});
  }

  template <class Action>
  void time(const std::string& name, const Action& action) {
    samples_[name].push_back(bench::milliseconds_of(action));
  }

  /// Lets the store be tidied, and the kernel finish with the last network namespace.
  void settle() const {
    do {
      std::this_thread::sleep_for(30ms);
    } while (!std::filesystem::is_empty(home_ + "/store/trash") ||
             !std::filesystem::is_empty(home_ + "/store/unflushed"));
  }

  std::string home_ = resolve_home({});
  Provider provider_ = local();
  std::string image_;
  runtime::IdRange ids_;
  std::map<std::string, std::vector<double>> samples_;
};

void run(std::size_t rounds) {
  Speed speed;
  const bool has_peers = ::geteuid() == 0;
  for (std::size_t round = 1; round <= rounds; ++round) {
    fmt::print(stderr, "\rRound {} of {}", round, rounds);
    if (has_peers) speed.measure_peers();
    speed.measure_lifecycle();
  }
  fmt::print(stderr, ", then large snapshots\n");
  for (std::size_t round = 0; round < std::min(rounds, kLargeRounds); ++round) {
    speed.measure_large_snapshot("snapshot, 20,000 files", "seq 20000 | split -l 1 -a 4");
    speed.measure_large_snapshot("snapshot, 1 GiB", "head -c 1G /dev/zero > file");
  }
  speed.print();
  fmt::print(
      "\nPSS of our processes for each idle sandbox: {} KiB alone, {} KiB among 20; with "
      "allow-all, {} and {}\n",
      speed.proportional_memory(1), speed.proportional_memory(20),
      speed.proportional_memory(1, NetworkMode::allow_all),
      speed.proportional_memory(20, NetworkMode::allow_all));
}

}  // namespace
}  // namespace sandfork::benchmarks

int main(int argc, char** argv) {
  using namespace sandfork;
  try {
    const std::size_t rounds = argc > 1 ? parse_number<std::size_t>(argv[1]).value_or(0) : 60;
    if (rounds == 0) fail(ErrorCode::invalid_input, "usage: sandfork-speed [ROUNDS]");
    benchmarks::run(rounds);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
