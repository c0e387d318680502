#include <algorithm>

#include <fmt/core.h>

#include "bench/snapshot_restore.hpp"
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/network_options.hpp"
#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/signals.hpp"
#include "cli/values.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMaxTrials = 100'000;
constexpr std::size_t kMaxParallel = 256;

void print_table(const bench::Plan& plan, const bench::Result& result) {
  print(
      fmt::format("Snapshot and Restore on {}: {} of {} trials succeeded, {} at once, network {}\n",
                  result.provider, result.successes, plan.trials,
                  std::min(plan.parallel, plan.trials), to_string(plan.network.mode)));
  if (result.stages.empty()) return;
  Table table{{"STAGE", "MEDIAN", "95% INTERVAL", "P95"}};
  for (const auto& [stage, summary] : result.stages) {
    const auto& interval = summary.ci95;
    table.push_back(
        {stage, fmt::format("{:.1f} ms", summary.median),
         interval ? fmt::format("{:.1f} to {:.1f}", (*interval)[0], (*interval)[1]) : "-",
         fmt::format("{:.1f} ms", summary.p95)});
  }
  print(align(table));
}

int snapshot_restore(const Arguments& arguments) {
  const Interruption interruption;
  bench::Plan plan{.image = arguments.find("--image"), .stop = interruption.token()};
  if (const auto text = arguments.find("--network")) plan.network.mode = parse_network(*text);
  if (const auto text = arguments.find("--trials")) {
    plan.trials = parse_count("--trials", *text, kMaxTrials);
  }
  if (const auto text = arguments.find("--parallel")) {
    plan.parallel = parse_count("--parallel", *text, kMaxParallel);
  }
  std::vector<Provider> providers;
  for (const auto& name : arguments.all("--provider")) providers.push_back(provider_named(name));
  if (providers.empty()) providers.push_back(provider_named());

  std::vector<bench::Result> results;
  for (const Provider& provider : providers) {
    ProgressLine progress;
    bench::Plan on_provider = plan;
    on_provider.provider = provider;
    on_provider.on_progress = progress.callback();
    results.push_back(bench::snapshot_restore(on_provider));
  }

  int status = 0;
  for (const bench::Result& result : results) {
    if (!arguments.has("--json")) print_table(plan, result);
    const auto failed = std::ranges::find_if(
        result.trials, [](const bench::Trial& trial) { return !trial.failure.empty(); });
    if (failed == result.trials.end()) continue;
    print_notice("the first failure on " + result.provider + " was in " + failed->failure);
    status = 1;
  }
  if (arguments.has("--json")) print_json(plan, results);
  return status;
}

}  // namespace

CommandSpecs bench_commands() {
  return {
      {"bench", "Measure a provider"},
      {"bench snapshot-restore",
       "Time a snapshot, a sandbox created from it, and its first Python, Node.js and git",
       {{"--provider", "PROVIDER", "What to measure (default: local)", Parameter::Count::any},
        {"--image", "REF", "The image (default: default)"},
        {"--network", "POLICY", "The sandboxes' network (default: deny-all)"},
        {"--trials", "N", "How many trials (default: 40)"},
        {"--parallel", "N", "How many at once (default: 10)"},
        trust_host_ca_flag(),
        json_flag()},
       snapshot_restore},
  };
}

}  // namespace sandfork::cli
