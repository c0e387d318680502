#include "apps/cli/heavy/ranking.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "apps/cli/output.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

using bench::Procedure;
using bench::Result;
using Results = std::vector<Result>;

constexpr double kChartWidth = 50;
constexpr std::array kShades{"█", "▒", "░"};

std::string figure(double value) { return fmt::format("{:.{}f}", value, value < 10 ? 2 : 1); }

std::string result_label(const Result& result) {
  return result.provider + (result.variant.empty() ? "" : ", " + result.variant);
}

/// Each result has its headline on its first line, and its other stages below.
std::string table_of(const Procedure& procedure, const Results& results) {
  Table table{{"RANK", "PROVIDER", "SUCCESSES", "STAGE", "MEDIAN", "95% INTERVAL", "P95"}};
  for (const Result& result : results) {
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
      row.insert(row.end(),
                 {name, figure(summary.median) + " ms",
                  interval ? figure((*interval)[0]) + " to " + figure((*interval)[1]) : "-",
                  summary.count < bench::kSuccessesForTail ? figure(summary.max) + " ms (worst)"
                                                           : figure(summary.p95) + " ms"});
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
  for (const Result& result : results) {
    if (const auto* headline = result.stage(procedure.headline))
      longest = std::max(longest, headline->median);
    label_width = std::max(label_width, result_label(result).size());
  }
  if (longest <= 0) return "";

  std::string chart;
  for (const Result& result : results) {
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

std::vector<std::string> remarks_on(const Procedure& procedure, const Result& result) {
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
  for (const auto outcome : {bench::Outcome::benchmark_error, bench::Outcome::provider_error,
                             bench::Outcome::excluded, bench::Outcome::success}) {
    const auto fits = [&](const bench::TrialRecord& trial) {
      return trial.outcome == outcome && !trial.remark.empty();
    };
    const auto first = std::ranges::find_if(result.trials, fits);
    if (first == result.trials.end()) continue;
    const char* verb = outcome == bench::Outcome::success ? "stood out" : "did not count";
    remarks.push_back(fmt::format("{} {}; the first: {}",
                                  std::ranges::count_if(result.trials, fits), verb, first->remark));
  }
  return remarks;
}

std::string remarks_of(const Procedure& procedure, const Results& results) {
  std::string text;
  const Result* above = nullptr;
  for (const Result& result : results) {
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

}  // namespace

std::string ranking(const bench::Plan& plan, const Results& results) {
  const Procedure& procedure = plan.procedure;
  return fmt::format("{}: {} trials, {} at once, image {}, network {}\n\n", procedure.name,
                     procedure.trials, std::min(procedure.parallel, procedure.trials),
                     printable(plan.image.value_or("default")), to_string(plan.network)) +
         table_of(procedure, results) + chart_of(procedure, results) +
         remarks_of(procedure, results);
}

}  // namespace sandfork::cli
