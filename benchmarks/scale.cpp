// Measures how the local provider holds up as things grow. It makes hundreds of sandboxes and
// thousands of snapshots, so it is run by hand, and in steps.
//
// usage: sandfork-scale renames|chain|idle|crowd COUNT
#include <unistd.h>

#include <map>
#include <thread>

#include <fmt/core.h>

#include <sandfork/sandfork.hpp>

#include "apps/bench/statistics.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"

namespace sandfork::benchmarks {
namespace {

using namespace std::chrono_literals;
using bench::milliseconds_of;
using Samples = std::vector<double>;

constexpr int kRounds = 200;

double median(const Samples& samples) { return bench::summarize(samples).median; }

std::string run(const Sandbox& sandbox, const Command& command) {
  const RunResult result = sandbox.run(command);
  if (!result.ok()) fail(ErrorCode::internal, printable(result.err));
  return result.out;
}

class Scale {
 public:
  Scale() = default;
  Scale(const Scale&) = delete;
  Scale& operator=(const Scale&) = delete;
  ~Scale() {
    best_effort([&] {
      for (const Snapshot& snapshot : snapshots_) provider_.delete_snapshot(snapshot);
      provider_.collect_garbage();
    });
  }

  void renames(std::size_t count) const {
    for (const bool assist : {true, false}) {
      const std::string script = fmt::format(
          "import os, time; open('a', 'w'); start = time.monotonic()\n"
          "for _ in range({0}): os.rename('a', 'b'); os.rename('b', 'a')\n"
          "print(round((time.monotonic() - start) * 5e5 / {0}), end='')",
          count);
      fmt::print("Renaming a file, with assist {}: {} microseconds\n", assist ? "on" : "off",
                 run(create_sandbox({.provider = provider_, .rename_assist = assist}),
                     {"python3", "-c", script}));
    }
    const Sandbox sandbox = create();
    run(sandbox, fmt::format("mkdir a; seq {} | split -l 1 -a 5 - a/", count));
    sandbox.fork();
    fmt::print("Renaming an older directory of {} small files: {:.0f} ms\n", count,
               milliseconds_of([&] { run(sandbox, "mv a b"); }));
  }

  void chain(std::size_t count) {
    for (const bool is_running : {false, true}) {
      const Sandbox sandbox = create();
      if (is_running) sandbox.processes().start({"sleep", "10000"});
      std::map<std::string, Samples> samples;
      for (std::size_t i = 0; i < count; ++i) {
        samples["write"].push_back(milliseconds_of(
            [&] { sandbox.files().write(std::to_string(i % 100), std::to_string(i)); }));
        samples["snapshot"].push_back(milliseconds_of([&] { snapshot(sandbox); }));
        std::vector<Sandbox> copy;
        samples["restore"].push_back(
            milliseconds_of([&] { copy.push_back(create(snapshots_.back())); }));
      }
      for (const auto& [name, all] : samples) {
        const auto tenth = std::ssize(all) / 10;
        fmt::print("{} in a row, {}: {} {:.2f} ms in the first tenth, {:.2f} ms in the last\n",
                   count, is_running ? "running" : "idle", name,
                   median({all.begin(), all.begin() + tenth}),
                   median({all.end() - tenth, all.end()}));
      }
    }
  }

  /// Measures the fall in the whole machine's free memory, so nothing else may be running.
  void idle(std::size_t count) const {
    run(create(), {"true"});
    const double before = free_mebibytes();
    std::vector<Sandbox> sandboxes;
    while (sandboxes.size() < count) run(sandboxes.emplace_back(create()), {"true"});
    fmt::print("{} idle sandboxes: {:.2f} MiB each, kernel memory and caches included\n", count,
               (before - free_mebibytes()) / static_cast<double>(count));
  }

  void crowd(std::size_t count) {
    print_create_and_destroy();
    while (snapshots_.size() < count) {
      const Sandbox sandbox = create();
      for (int i = 0; i < 10; ++i) {
        sandbox.files().write("file", "text");
        snapshot(sandbox);
      }
    }
    print_create_and_destroy();
  }

 private:
  Sandbox create(std::optional<SnapshotRef> from = {}) const {
    return create_sandbox({.provider = provider_, .from = std::move(from)});
  }
  void snapshot(const Sandbox& sandbox) { snapshots_.push_back(sandbox.snapshot()); }

  /// Counts free memory, including the pages in each CPU's cache, which MemFree leaves out.
  static double free_mebibytes() {
    std::this_thread::sleep_for(3s);
    const auto number = [](std::string_view text, std::string_view key) {
      return parse_number<std::uint64_t>(value_of(text, key)).value_or(0);
    };
    std::uint64_t kibibytes = number(read_file(AT_FDCWD, "/proc/meminfo").value_or(""), "MemFree:");
    const std::string zones = read_file(AT_FDCWD, "/proc/zoneinfo").value_or("");
    for (const std::string_view line : split(zones, '\n')) {
      kibibytes +=
          number(line.substr(std::min(line.find_first_not_of(' '), line.size())), "count:") *
          static_cast<std::uint64_t>(::getpagesize()) / 1024;
    }
    return static_cast<double>(kibibytes) / 1024;
  }

  void print_create_and_destroy() const {
    provider_.collect_garbage();
    Samples creates;
    Samples destroys;
    for (int round = 0; round < kRounds; ++round) {
      std::this_thread::sleep_for(30ms);
      std::vector<Sandbox> made;
      creates.push_back(milliseconds_of([&] { made.push_back(create()); }));
      destroys.push_back(milliseconds_of([&] { made.clear(); }));
    }
    fmt::print("With {} snapshots: create {:.2f} ms, destroy {:.2f} ms\n", snapshots_.size(),
               median(creates), median(destroys));
  }

  Provider provider_ = local();
  std::vector<Snapshot> snapshots_;
};

void run(const std::string& name, std::size_t count) {
  const std::map<std::string, std::function<void(Scale&, std::size_t)>> parts{
      {"renames", &Scale::renames},
      {"chain", &Scale::chain},
      {"idle", &Scale::idle},
      {"crowd", &Scale::crowd}};
  if (!parts.contains(name) || count < 10)
    fail(ErrorCode::invalid_input, "usage: sandfork-scale renames|chain|idle|crowd COUNT");
  Scale scale;
  parts.at(name)(scale, count);
}

}  // namespace
}  // namespace sandfork::benchmarks

int main(int argc, char** argv) {
  using namespace sandfork;
  try {
    benchmarks::run(argc == 3 ? argv[1] : "",
                    argc == 3 ? parse_number<std::size_t>(argv[2]).value_or(0) : 0);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
