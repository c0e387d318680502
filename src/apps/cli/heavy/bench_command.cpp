// The command `bench`. It runs a procedure of apps/bench, and prints a ranked table and a chart.
#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <random>

#include <fmt/core.h>

#include "apps/bench/runner.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/heavy/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

using bench::BenchResult;
using bench::Procedure;
using Results = std::vector<BenchResult>;

constexpr double kChartWidth = 50;
constexpr std::array kShades{"█", "▒", "░"};

std::string figure(double value) { return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1); }

std::string result_label(const BenchResult& result) {
  return result.provider + (result.variant.empty() ? "" : ", " + result.variant);
}

/// Each result has its headline on its first line, and its other stages below.
std::string table_of(const Procedure& procedure, const Results& results) {
  Table table{{"RANK", "PROVIDER", "SUCCESSES", "STAGE", "MEDIAN", "95% INTERVAL", "P95"}};
  for (const BenchResult& result : results) {
    auto stages = result.stages;
    const auto headline = std::ranges::find_if(
        stages, [&](const auto& stage) { return stage.first == procedure.headline; });
    if (headline != stages.end()) std::rotate(stages.begin(), headline, headline + 1);
    std::vector<std::string> row{result.rank ? std::to_string(*result.rank) : "-",
                                 result_label(result),
                                 fmt::format("{} of {}", result.successes(), result.trials.size())};
    if (stages.empty()) table.push_back(row);
    for (const auto& [name, summary] : stages) {
      const auto& interval = summary.ci95;
      const std::string unit = " " + result.unit_of(name);
      row.insert(row.end(),
                 {name, figure(summary.median) + unit,
                  interval ? figure((*interval)[0]) + " to " + figure((*interval)[1]) : "-",
                  summary.count < bench::kSuccessesForTail ? figure(summary.max) + unit + " (worst)"
                                                           : figure(summary.p95) + unit});
      table.push_back(std::exchange(row, {"", "", ""}));
    }
  }
  return align(table);
}

/// A bar is as long as the headline's median, and divided as the medians of its parts are.
std::string chart_of(const Procedure& procedure, const Results& results) {
  const std::vector<std::string> parts =
      procedure.parts.empty() ? std::vector{procedure.headline} : procedure.parts;
  double longest = 0;
  std::size_t label_width = 0;
  for (const BenchResult& result : results) {
    if (const auto* headline = result.stage(procedure.headline))
      longest = std::max(longest, headline->median);
    label_width = std::max(label_width, result_label(result).size());
  }
  if (longest <= 0) return "";

  std::string chart;
  for (const BenchResult& result : results) {
    const auto* headline = result.stage(procedure.headline);
    if (headline == nullptr) continue;
    double sum = 0;
    for (const std::string& part : parts) sum += result.stage(part)->median;
    const double length = std::max(1.0, kChartWidth * headline->median / longest);
    chart += fmt::format("{:{}}  ", result_label(result), label_width);
    double so_far = 0;
    long drawn = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      so_far += result.stage(parts[i])->median;
      for (; drawn < std::lround(length * so_far / sum); ++drawn) chart += kShades.at(i);
    }
    chart += " " + figure(headline->median) + " ms";
    if (procedure.is_rate) chart += ", " + figure(1000 / headline->median) + " a second";
    chart += "\n";
  }
  chart += std::string(label_width, ' ');
  for (std::size_t i = 0; i < parts.size(); ++i)
    chart += fmt::format("  {} {}", kShades.at(i), parts[i]);
  return "\n" + chart + "\n";
}

std::vector<std::string> remarks_on(const Procedure& procedure, const BenchResult& result) {
  if (!result.left_out.empty()) return {"left out, since " + result.left_out};
  std::vector<std::string> remarks;
  if (!result.stopped.empty()) {
    remarks.push_back("not ranked, since " + result.stopped);
  } else if (!result.rank) {
    remarks.push_back(fmt::format("a rank needs {} successes", procedure.ranked_from));
  }
  if (!result.is_sized) remarks.emplace_back("its own size, not 2 CPUs and 4 GiB");
  if (std::ranges::count(result.trials, bench::Deletion::not_checkable,
                         &bench::TrialRecord::deletion) > 0)
    remarks.emplace_back("not every deletion could be checked");
  for (const auto outcome :
       {bench::TrialOutcome::benchmark_error, bench::TrialOutcome::provider_error,
        bench::TrialOutcome::excluded, bench::TrialOutcome::success}) {
    const auto fits = [&](const bench::TrialRecord& trial) {
      return trial.outcome == outcome && !trial.remark.empty();
    };
    const auto first = std::ranges::find_if(result.trials, fits);
    if (first == result.trials.end()) continue;
    const char* verb = outcome == bench::TrialOutcome::success ? "stood out" : "did not count";
    remarks.push_back(fmt::format("{} {}; the first: {}",
                                  std::ranges::count_if(result.trials, fits), verb, first->remark));
  }
  return remarks;
}

std::string remarks_of(const Procedure& procedure, const Results& results) {
  std::string text;
  const BenchResult* above = nullptr;
  for (const BenchResult& result : results) {
    std::vector<std::string> remarks = remarks_on(procedure, result);
    if (above && above->variant == result.variant && result.rank &&
        agree(*above->stage(procedure.headline), *result.stage(procedure.headline)))
      remarks.push_back("its interval overlaps that of " + above->provider);
    for (const std::string& remark : remarks)
      text += result_label(result) + ": " + printable(remark) + "\n";
    above = &result;
  }
  return text.empty() ? "" : "\n" + text;
}

std::string ranking(const bench::BenchPlan& plan, const Results& results) {
  const Procedure& procedure = plan.procedure;
  return fmt::format("{}: {} trials, {} at once, image {}, network {}\n\n", procedure.name,
                     procedure.trials, std::min(procedure.parallel, procedure.trials),
                     printable(plan.image.value_or("default")), to_string(plan.network)) +
         table_of(procedure, results) + chart_of(procedure, results) +
         remarks_of(procedure, results);
}

constexpr std::size_t kMaxTrials = 100'000;
constexpr std::size_t kMaxParallel = 256;

int list_procedures(const Arguments& arguments) {
  Table table{{"PROCEDURE", "TRIALS", "AT ONCE", "WHAT IS TIMED", "VARIANTS"}};
  std::vector<Json> all;
  for (bench::Procedure each : bench::all_procedures()) {
    std::erase(each.variants, "");
    std::string variants = or_dash(join(each.variants, " "));
    if (!each.on_request.empty()) variants += ", and on request " + join(each.on_request, " ");
    table.push_back({each.name, std::to_string(each.trials), std::to_string(each.parallel),
                     each.about, variants});
    all.push_back(Json::object({{"id", each.name},
                                {"about", each.about},
                                {"trials", each.trials},
                                {"parallel", each.parallel},
                                {"variants", each.variants},
                                {"on_request", each.on_request}}));
  }
  print(arguments.has("--json") ? Json(all).pretty() : align(table));
  return 0;
}

bench::Procedure chosen_procedure(const Arguments& arguments) {
  bench::Procedure procedure = bench::procedure_named(arguments.get("PROCEDURE"));
  if (const auto text = arguments.find("--trials"))
    procedure.trials = parse_count("--trials", *text, kMaxTrials);
  if (const auto text = arguments.find("--parallel"))
    procedure.parallel = parse_count("--parallel", *text, kMaxParallel);
  const std::vector<std::string>& wanted = arguments.all("--variant");
  if (!wanted.empty())
    std::ranges::copy(procedure.on_request, std::back_inserter(procedure.variants));
  for (const std::string& variant : wanted) {
    if (std::ranges::count(procedure.variants, variant) > 0) continue;
    const std::string known = join(procedure.variants, ", ");
    fail_input(procedure.name + " has no variant " + quote(variant) +
               (known.empty() ? "" : ", only " + known));
  }
  if (!wanted.empty()) {
    std::erase_if(procedure.variants,
                  [&](const std::string& each) { return std::ranges::count(wanted, each) == 0; });
  }
  return procedure;
}

int measure(const Arguments& arguments) {
  if (!arguments.has("PROCEDURE")) return list_procedures(arguments);
  const Interruption interruption;
  ProgressLine progress;
  bench::BenchPlan plan{.procedure = chosen_procedure(arguments),
                        .image = arguments.find("--image"),
                        .shuffle = std::random_device()(),
                        .stop = interruption.token(),
                        .on_progress = progress.callback()};
  if (const auto text = arguments.find("--network")) plan.network = parse_network(*text);
  for (const auto& name : arguments.all("--provider"))
    plan.providers.push_back(provider_named(name));
  if (plan.providers.empty()) plan.providers.push_back(provider_named());
  const ResultFile file(arguments.find("--out"));

  const std::vector<bench::BenchResult> results = bench::run(plan);
  progress.clear();
  const std::string json = bench::to_json(plan, results).pretty();
  print(arguments.has("--json") ? json : ranking(plan, results));
  file.write(json);
  if (plan.stop.stop_requested()) return -SIGINT;
  const auto was_stopped = [](const bench::BenchResult& each) { return !each.stopped.empty(); };
  const auto was_left_out = [](const bench::BenchResult& each) { return !each.left_out.empty(); };
  return std::ranges::any_of(results, was_stopped) || std::ranges::all_of(results, was_left_out)
             ? kFailed
             : 0;
}

}  // namespace

HeavyCommands bench_commands() {
  using enum Parameter::Count;
  const Parameters parameters{
      positional("PROCEDURE", "The benchmark, such as snapshot-restore; omit it to list them",
                 optional),
      {"--provider", "PROVIDER", "A provider to measure (default: local)", any},
      {"--variant", "VARIANT", "Run only this variant of the procedure", any},
      {"--image", "REF", "The sandboxes' image (default: default)"},
      {"--network", "POLICY", "The sandboxes' network (default: deny-all)"},
      {"--trials", "N", "How many trials must succeed (default: the procedure's)"},
      {"--parallel", "N", "How many trials run at once (default: the procedure's)"},
      {"--out", "FILE", "Also write the JSON, which has every trial, to this file"},
      trust_host_ca_flag(),
      json_flag()};
  return {{"bench", parameters, measure}};
}

}  // namespace sandfork::cli
