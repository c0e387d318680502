#include "apps/bench/result.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace sandfork::bench {
namespace {

bool is_success(const TrialRecord& trial) { return trial.outcome == Outcome::success; }

std::vector<double> values_of(const std::vector<TrialRecord>& trials, const std::string& stage) {
  std::vector<double> values;
  for (const TrialRecord& trial : trials) {
    if (is_success(trial)) values.push_back(trial.stage(stage));
  }
  return values;
}

template <class Figures>
Json object_of(const Figures& figures, const std::string& suffix = "") {
  std::vector<Json::Member> members;
  members.reserve(figures.size());
  for (const auto& [name, value] : figures) members.emplace_back(name + suffix, value);
  return Json::object(members);
}

Json to_json(const TrialRecord& trial) {
  constexpr std::array kOutcomes{"success", "provider_error", "benchmark_error", "excluded"};
  constexpr std::array kDeletions{"confirmed", "not_checkable", "unconfirmed"};
  return Json::object({{"round", trial.round},
                       {"outcome", kOutcomes.at(static_cast<std::size_t>(trial.outcome))},
                       {"remark", or_null(trial.remark)},
                       {"deletion", kDeletions.at(static_cast<std::size_t>(trial.deletion))},
                       {"stages", object_of(trial.stages, "_ms")},
                       {"readings", object_of(trial.readings)},
                       {"machine", trial.machine}});
}

Json to_json(const Summary& summary) {
  const auto& interval = summary.ci95;
  return Json::object(
      {{"n", summary.count},
       {"median_ms", summary.median},
       {"ci95_ms", interval ? Json::array({(*interval)[0], (*interval)[1]}) : Json()},
       {"mean_ms", summary.mean},
       {"min_ms", summary.min},
       {"p25_ms", summary.p25},
       {"p75_ms", summary.p75},
       {"p95_ms", summary.count < kSuccessesForTail ? summary.max : summary.p95},
       {"max_ms", summary.max}});
}

}  // namespace

std::size_t Result::successes() const {
  return static_cast<std::size_t>(std::ranges::count_if(trials, is_success));
}

const Summary* Result::stage(const std::string& name) const {
  const auto found = std::ranges::find(stages, name, &decltype(stages)::value_type::first);
  return found == stages.end() ? nullptr : &found->second;
}

void judge_outliers(const Procedure& procedure, std::vector<TrialRecord>& trials) {
  const std::vector<double> values = values_of(trials, procedure.headline);
  const std::vector<double> outliers = isolated_among(values);
  for (TrialRecord& trial : trials) {
    if (!is_success(trial)) continue;
    const double value = trial.stage(procedure.headline);
    if (std::ranges::find(outliers, value) == outliers.end()) {
      trial.remark.clear();
    } else if (value > median_of(values)) {
      trial.remark = "a slow outlier, which stays";
    } else if (procedure.may_be_pooled) {
      trial.remark = "a fast outlier, which stays: it may have come from a warm pool";
    } else {
      trial.remark = "a fast outlier";
      trial.outcome = Outcome::excluded;
    }
  }
}

void conclude(const Procedure& procedure, std::vector<Result>& results) {
  for (Result& result : results) {
    const auto first = std::ranges::find_if(result.trials, is_success);
    if (first == result.trials.end()) continue;
    for (const auto& [name, value] : first->stages)
      result.stages.emplace_back(name, summarize(values_of(result.trials, name)));
  }
  const auto can_rank = [&](const Result& result) {
    return result.stopped.empty() && result.successes() >= procedure.ranked_from;
  };
  const auto median = [&](const Result& result) {
    const Summary* headline = result.stage(procedure.headline);
    return headline ? headline->median : std::numeric_limits<double>::infinity();
  };
  std::ranges::sort(results, {}, [&](const Result& result) {
    return std::tuple(std::ranges::find(procedure.variants, result.variant), !can_rank(result),
                      median(result), result.provider);
  });
  for (Result& result : results) {
    if (!can_rank(result)) continue;
    result.rank = 1 + std::ranges::count_if(results, [&](const Result& other) {
                    return other.variant == result.variant && can_rank(other) &&
                           median(other) < median(result);
                  });
  }
}

Json to_json(const Procedure& procedure, const Result& result) {
  std::vector<Json::Member> stages;
  stages.reserve(result.stages.size());
  for (const auto& [name, summary] : result.stages) stages.emplace_back(name, to_json(summary));
  const Summary* headline = result.stage(procedure.headline);
  return Json::object(
      {{"provider", result.provider},
       {"variant", or_null(result.variant)},
       {"rank", result.rank},
       {"successes", result.successes()},
       {"sized", result.is_sized},
       {"left_out", or_null(result.left_out)},
       {"stopped", or_null(result.stopped)},
       {"per_second", procedure.is_rate && headline ? Json(1000 / headline->median) : Json()},
       {"stages", Json::object(stages)},
       {"trials", array_of(result.trials, [](const TrialRecord& each) { return to_json(each); })}});
}

}  // namespace sandfork::bench
