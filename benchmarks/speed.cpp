// Compares the local provider with the kernel's floor, a bare chroot, bubblewrap, runc and Docker.
// Each round measures all of them in turn, one at a time, so that the machine's drift affects all.
// It prints JSON for tables.py.
//
// usage: sandfork-speed [ROUNDS]
// The peers need root, and Docker also needs DOCKER_HOST. Other users get only our figures.
#include <unistd.h>

#include <filesystem>
#include <map>
#include <thread>

#include <fmt/core.h>

#include <sandfork/sandfork.hpp>

#include "api/home.hpp"
#include "apps/bench/standard_procedures.hpp"
#include "apps/bench/statistics.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "chroot.hpp"
#include "containers.hpp"
#include "floor.hpp"
#include "local/common/isolation/launch.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::benchmarks {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kForks = 100;
/// Forks are measured once in this many rounds.
constexpr std::size_t kRoundsPerForks = 10;
constexpr Limits kBenchLimits{.cpus = 2, .memory = std::uint64_t{4} << 30U};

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
    if (::geteuid() != 0) return;
    std::filesystem::remove_all(home_ + "/runc");
    runc_ = runc_command(image_, home_ + "/runc");
    if (!environment_variable("DOCKER_HOST")) return;
    container_ = create_sandbox(
        {.provider = make_provider("docker"), .network = NetworkPolicy{NetworkMode::deny_all}});
  }

  void measure_lifecycle() {
    std::vector<Sandbox> made;
    Snapshot snapshot;
    settle();
    time("create", [&] { made.push_back(create({.limits = kBenchLimits})); });
    time("first command", [&] { run_inside(made[0], {"true"}); });
    time("later command", [&] { run_inside(made[0], {"true"}); });
    run_inside(made[0], "echo saved > marker");
    double total = time("snapshot", [&] { snapshot = made[0].snapshot(); });
    time("command after a snapshot", [&] { run_inside(made[0], {"true"}); });
    time("destroy", [&] { made[0].destroy(); });
    settle();
    const Clock::time_point began = Clock::now();
    total += time("restore", [&] { made.push_back(create({.from = snapshot})); });
    total += time("load runtimes", [&] { run_inside(made[1], std::string(bench::kLoadRuntimes)); });
    samples_["total"].push_back(total);
    note_steps(made[1], began);
    made.clear();
    settle();
    time("restore with allow-all", [&] {
      made.push_back(create({.from = snapshot, .network = NetworkPolicy{NetworkMode::allow_all}}));
    });
    made.clear();
    provider_.delete_snapshot(snapshot);
    measure_trusting_restore();
    settle();
    time("create without limits", [&] { made.push_back(create()); });
    made.clear();

    const std::string program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("sandfork");
    settle();
    time("run", [&] { run_program({program, "run", "--network", "deny-all", "--", "true"}); });
  }

  void measure_forks() {
    const Sandbox source = create({.limits = kBenchLimits});
    std::vector<Sandbox> forks;
    settle();
    time("forks", [&] {
      forks = source.fork({.count = kForks});
      for (const Sandbox& fork : forks) run_inside(fork, {"true"});
    });
    forks.clear();
    std::this_thread::sleep_for(1s);  // The kernel needs this to free their namespaces.
  }

  void measure_peers() {
    settle();
    const FloorTimes floor = measure_floor(image_, ids_, home_);
    samples_["floor create"].push_back(floor.create);
    samples_["floor exec"].push_back(floor.exec);
    samples_["floor destroy"].push_back(floor.destroy);
    settle();
    samples_["chroot"].push_back(measure_in_chroot(image_, std::string(bench::kLoadRuntimes)));
    settle();
    time("bwrap", [&] { run_program(bubblewrap_command(image_)); });
    settle();
    time("runc", [&] { run_program(runc_); });
    if (!container_) return;
    time("docker exec", [&] { run_by_engine_api(*container_); });
    time("docker command", [&] { run_inside(*container_, {"true"}); });
  }

  /// Returns the PSS in KiB of each of `count` idle sandboxes that have run a command.
  std::size_t proportional_memory(std::size_t count) const {
    std::vector<Sandbox> sandboxes;
    while (sandboxes.size() < count) run_inside(sandboxes.emplace_back(create()), {"true"});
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

  Json summaries() const {
    std::vector<Json::Member> all;
    for (const auto& [name, samples] : samples_) {
      const bench::Summary summary = bench::summarize(samples);
      all.emplace_back(name,
                       Json::object({{"median_ms", summary.median}, {"p95_ms", summary.p95}}));
    }
    return Json::object(all);
  }

 private:
  Sandbox create(CreateOptions options = {}) const {
    options.provider = provider_;
    if (!options.network) options.network = NetworkPolicy{NetworkMode::deny_all};
    return create_sandbox(options);
  }

  /// Restores a snapshot that has the host's certificates, with and without asking for them.
  void measure_trusting_restore() {
    const Snapshot snapshot = create({.trust_host_ca = true}).snapshot();
    for (const bool trusts : {false, true}) {
      std::optional<Sandbox> made;
      settle();
      time(trusts ? "restore with trust-host-ca" : "restore without trust-host-ca",
           [&] { made = create({.from = snapshot, .trust_host_ca = trusts}); });
    }
    provider_.delete_snapshot(snapshot);
  }

  template <class Action>
  double time(const std::string& name, const Action& action) {
    return samples_[name].emplace_back(bench::milliseconds_of(action));
  }

  void note_steps(const Sandbox& sandbox, Clock::time_point began) {
    const Fd folder =
        open_dir(AT_FDCWD, home_ + "/store/" + store::Sandboxes::path_of(sandbox.id()));
    Channel keeper = connect_at(folder.get(), keeper::kSocketName);
    keeper.send(keeper::AskTimelines{});
    const auto [outside, inside] = keeper.expect<isolation::Timelines>();
    for (const auto& [who, timeline] : {std::pair{"keeper: ", outside}, {"init: ", inside}}) {
      for (const auto& [step, ended] : timeline.steps) {
        samples_[who + step].push_back(
            bench::milliseconds_in(std::chrono::nanoseconds(ended) - began.time_since_epoch()));
      }
    }
  }

  /// Waits for the store's background maintenance, and for the kernel to free the last namespace.
  void settle() const {
    do {
      std::this_thread::sleep_for(30ms);
    } while (!std::filesystem::is_empty(home_ + "/store/trash") ||
             !std::filesystem::is_empty(home_ + "/store/unflushed"));
  }

  std::string home_ = resolve_home({});
  Provider provider_ = local();
  std::string image_;
  IdRange ids_;
  Argv runc_;
  std::optional<Sandbox> container_;
  std::map<std::string, std::vector<double>> samples_;
};

void run(std::size_t rounds) {
  Speed speed;
  const bool has_peers = ::geteuid() == 0;
  for (std::size_t round = 1; round <= rounds; ++round) {
    fmt::print(stderr, "\rRound {} of {}", round, rounds);
    if (has_peers) speed.measure_peers();
    speed.measure_lifecycle();
    if (round % kRoundsPerForks == 0) speed.measure_forks();
  }
  fmt::print(stderr, "\n");
  const Json memory = Json::object(
      {{"alone", speed.proportional_memory(1)}, {"among_20", speed.proportional_memory(20)}});
  fmt::print("{}", speed.summaries().with({{"idle_kib", memory}}).pretty());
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
