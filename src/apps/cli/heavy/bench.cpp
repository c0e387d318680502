#include <algorithm>
#include <csignal>
#include <random>

#include "apps/bench/runner.hpp"
#include "apps/cli/heavy/handlers.hpp"
#include "apps/cli/heavy/ranking.hpp"
#include "apps/cli/heavy/result_file.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMaxTrials = 100'000;
constexpr std::size_t kMaxParallel = 256;

int list_procedures(const Arguments& arguments) {
  Table table{{"PROCEDURE", "TRIALS", "AT ONCE", "WHAT IS TIMED", "VARIANTS"}};
  std::vector<Json> all;
  for (bench::Procedure each : bench::all_procedures()) {
    std::erase(each.variants, "");
    table.push_back({each.name, std::to_string(each.trials), std::to_string(each.parallel),
                     each.about, or_dash(join(each.variants, " "))});
    all.push_back(Json::object({{"id", each.name},
                                {"about", each.about},
                                {"trials", each.trials},
                                {"parallel", each.parallel},
                                {"variants", each.variants}}));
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
  for (const std::string& variant : wanted) {
    if (std::ranges::count(procedure.variants, variant) > 0) continue;
    const std::string known = join(procedure.variants, ", ");
    fail(ErrorCode::invalid_input, procedure.name + " has no variant " + quote(variant) +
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
  bench::Plan plan{.procedure = chosen_procedure(arguments),
                   .image = arguments.find("--image"),
                   .shuffle = std::random_device()(),
                   .stop = interruption.token(),
                   .on_progress = progress.callback()};
  if (const auto text = arguments.find("--network")) plan.network = parse_network(*text);
  for (const auto& name : arguments.all("--provider"))
    plan.providers.push_back(provider_named(name));
  if (plan.providers.empty()) plan.providers.push_back(provider_named());
  const ResultFile file(arguments.find("--out"));

  const std::vector<bench::Result> results = bench::run(plan);
  progress.clear();
  const std::string json = bench::to_json(plan, results).pretty();
  print(arguments.has("--json") ? json : ranking(plan, results));
  file.write(json);
  if (plan.stop.stop_requested()) return -SIGINT;
  const auto was_stopped = [](const bench::Result& each) { return !each.stopped.empty(); };
  const auto was_left_out = [](const bench::Result& each) { return !each.left_out.empty(); };
  return std::ranges::any_of(results, was_stopped) || std::ranges::all_of(results, was_left_out)
             ? kFailed
             : 0;
}

}  // namespace

Handlers bench_handlers() { return {{"bench", measure}}; }

}  // namespace sandfork::cli
