#include "apps/bench/runner.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <random>
#include <thread>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::bench {
namespace {

bool is_success(const TrialRecord& trial) { return trial.outcome == TrialOutcome::success; }

std::vector<double> values_of(const std::vector<TrialRecord>& trials, const std::string& stage) {
  std::vector<double> values;
  for (const TrialRecord& trial : trials) {
    if (is_success(trial)) values.push_back(trial.stage(stage));
  }
  return values;
}

template <class Figures, class Key = std::identity>
Json object_of(const Figures& figures, const Key& key = {}) {
  std::vector<Json::Member> members;
  members.reserve(figures.size());
  for (const auto& [name, value] : figures) members.emplace_back(key(name), value);
  return Json::object(members);
}

std::string key_with_unit(const std::string& name, const std::string& unit) {
  return name + "_" + lower_case(unit);
}

Json to_json(const TrialRecord& trial) {
  constexpr std::array kOutcomes{"success", "provider_error", "benchmark_error", "excluded"};
  constexpr std::array kDeletions{"confirmed", "not_checkable", "unconfirmed"};
  const auto stage_key = [&](const std::string& name) {
    return key_with_unit(name, trial.unit_of(name));
  };
  return Json::object({{"round", trial.round},
                       {"outcome", kOutcomes.at(static_cast<std::size_t>(trial.outcome))},
                       {"remark", or_null(trial.remark)},
                       {"deletion", kDeletions.at(static_cast<std::size_t>(trial.deletion))},
                       {"stages", object_of(trial.stages, stage_key)},
                       {"readings", object_of(trial.readings)},
                       {"machine", trial.machine}});
}

Json to_json(const Summary& summary, const std::string& unit) {
  const auto key = [&](const char* name) { return key_with_unit(name, unit); };
  const auto& interval = summary.ci95;
  return Json::object(
      {{"n", summary.count},
       {"unit", unit},
       {key("median"), summary.median},
       {key("ci95"), interval ? Json::array({(*interval)[0], (*interval)[1]}) : Json()},
       {key("mean"), summary.mean},
       {key("min"), summary.min},
       {key("p25"), summary.p25},
       {key("p75"), summary.p75},
       {key("p95"), summary.count < kSuccessesForTail ? summary.max : summary.p95},
       {key("max"), summary.max}});
}

/// Remarks on isolated values, and excludes the fast ones that nothing explains.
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
      trial.outcome = TrialOutcome::excluded;
    }
  }
}

Json to_json(const Procedure& procedure, const BenchResult& result) {
  std::vector<Json::Member> stages;
  stages.reserve(result.stages.size());
  for (const auto& [name, summary] : result.stages)
    stages.emplace_back(name, to_json(summary, result.unit_of(name)));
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

constexpr std::size_t kRounds = 4;
constexpr int kFormatVersion = 1;

CreateOptions options_for(const BenchPlan& plan, const Provider& provider) {
  CreateOptions options{.provider = provider,
                        .image = plan.image,
                        .network = NetworkPolicy{plan.network},
                        .stop = plan.stop};
  const Capabilities capabilities = provider.capabilities();
  if (capabilities.supports(Capability::limits))
    options.limits = {.cpus = 2, .memory = std::uint64_t{4} << 30U};
  if (capabilities.supports(Capability::ttl)) options.limits.ttl = plan.procedure.lifetime;
  return options;
}

/// Creates one sandbox to see whether the provider can take part. That also builds a missing image
/// outside the trials, and reports a bad image or key only once.
std::string reason_to_leave_out(const BenchPlan& plan, CreateOptions options) {
  const Capabilities capabilities = options.provider.capabilities();
  for (const Capability need : plan.procedure.needs) {
    if (!capabilities.supports(need)) return "it does not support " + std::string(to_string(need));
  }
  try {
    options.on_progress = plan.on_progress;
    create_sandbox(options).destroy();
    return "";
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    return error.what();
  }
}

/// The trials of one variant on one provider.
class Series {
 public:
  Series(const BenchPlan& plan, CreateOptions options, BenchResult& result)
      : plan_(&plan), options_(std::move(options)), result_(&result) {}

  void run_round(std::size_t count) {
    ++round_;
    const std::size_t end = result_->trials.size() + count;
    std::vector<std::jthread> workers;
    while (workers.size() < std::min(plan_->procedure.parallel, count)) {
      workers.emplace_back([this, end] {
        while (const auto index = begin_trial(end)) run_trial(*index);
      });
    }
  }

  /// Runs one more round if successes are missing. Returns false when there is no more to do.
  bool top_up() {
    const std::size_t planned = plan_->procedure.trials;
    judge_outliers(plan_->procedure, result_->trials);
    const std::size_t before = result_->successes();
    if (before >= planned || !result_->stopped.empty()) return false;
    if (fruitless_top_ups_ == 2) {
      result_->stopped = "two top-ups in a row added no success";
    } else if (result_->trials.size() + planned - before > 2 * planned) {
      result_->stopped = "topping up would take more trials than were planned";
    } else {
      run_round(planned - before);
      fruitless_top_ups_ = result_->successes() > before ? 0 : fruitless_top_ups_ + 1;
    }
    return true;
  }

 private:
  std::optional<std::size_t> begin_trial(std::size_t end) {
    const std::scoped_lock lock(mutex_);
    if (plan_->stop.stop_requested()) result_->stopped = "it was interrupted";
    if (result_->trials.size() == end || !result_->stopped.empty()) return std::nullopt;
    double load = 0;
    ::getloadavg(&load, 1);
    result_->trials.push_back({.readings = {{"trials_in_flight", static_cast<double>(++in_flight_)},
                                            {"client_load", load}}});
    return result_->trials.size() - 1;
  }

  void run_trial(std::size_t index) {
    TrialRecord record = BenchTrial::run(
        options_, [&](BenchTrial& trial) { plan_->procedure.run(trial, result_->variant); });
    const std::scoped_lock lock(mutex_);
    --in_flight_;
    if (record.deletion == Deletion::unconfirmed)
      result_->stopped = "something that it made may still be there; run 'sandfork gc'";
    if (record.outcome == TrialOutcome::benchmark_error)
      result_->stopped = "the benchmark has a fault";
    record.round = round_;
    record.readings.merge(result_->trials[index].readings);
    result_->trials[index] = std::move(record);
    if (!plan_->on_progress) return;
    const std::string variant = result_->variant.empty() ? "" : ", " + result_->variant;
    plan_->on_progress({.text = result_->provider + variant + ": trial " +
                                std::to_string(result_->trials.size() - in_flight_) + " of " +
                                std::to_string(plan_->procedure.trials)});
  }

  const BenchPlan* plan_;
  CreateOptions options_;
  BenchResult* result_;
  std::mutex mutex_;
  std::size_t round_ = 0;
  std::size_t in_flight_ = 0;
  std::size_t fruitless_top_ups_ = 0;
};

}  // namespace

std::vector<Procedure> all_procedures() {
  std::vector<Procedure> all = method_procedures();
  std::ranges::move(hidden_cost_procedures(), std::back_inserter(all));
  std::ranges::move(live_procedures(), std::back_inserter(all));
  return all;
}

Procedure procedure_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Procedure& procedure : all_procedures()) {
    if (procedure.name == name) return procedure;
    names.push_back(procedure.name);
  }
  fail_input("there is no procedure " + quote(name) + ", only " + join(names, ", "));
}

std::size_t BenchResult::successes() const {
  return static_cast<std::size_t>(std::ranges::count_if(trials, is_success));
}

const Summary* BenchResult::stage(const std::string& name) const {
  const auto found = std::ranges::find(stages, name, &decltype(stages)::value_type::first);
  return found == stages.end() ? nullptr : &found->second;
}

std::string BenchResult::unit_of(const std::string& stage) const {
  const auto first = std::ranges::find_if(trials, is_success);
  return first == trials.end() ? kMilliseconds : first->unit_of(stage);
}

void conclude(const Procedure& procedure, std::vector<BenchResult>& results) {
  for (BenchResult& result : results) {
    const auto first = std::ranges::find_if(result.trials, is_success);
    if (first == result.trials.end()) continue;
    for (const auto& [name, value] : first->stages)
      result.stages.emplace_back(name, summarize(values_of(result.trials, name)));
  }
  const auto can_rank = [&](const BenchResult& result) {
    return result.stopped.empty() && result.successes() >= procedure.ranked_from;
  };
  const auto median = [&](const BenchResult& result) {
    const Summary* headline = result.stage(procedure.headline);
    return headline ? headline->median : std::numeric_limits<double>::infinity();
  };
  std::ranges::sort(results, {}, [&](const BenchResult& result) {
    return std::tuple(std::ranges::find(procedure.variants, result.variant), !can_rank(result),
                      median(result), result.provider);
  });
  for (BenchResult& result : results) {
    if (!can_rank(result)) continue;
    result.rank = 1 + std::ranges::count_if(results, [&](const BenchResult& other) {
                    return other.variant == result.variant && can_rank(other) &&
                           median(other) < median(result);
                  });
  }
}

std::vector<BenchResult> run(const BenchPlan& plan) {
  const Procedure& procedure = plan.procedure;
  std::vector<BenchResult> results;
  results.reserve(plan.providers.size() * procedure.variants.size());  // Series point into it.
  std::vector<std::unique_ptr<Series>> all;
  for (const Provider& provider : plan.providers) {
    const CreateOptions options = options_for(plan, provider);
    const std::string left_out = reason_to_leave_out(plan, options);
    for (const std::string& variant : procedure.variants) {
      results.push_back({provider.name(), variant, options.limits.cpus.has_value(), left_out});
      if (left_out.empty()) all.push_back(std::make_unique<Series>(plan, options, results.back()));
    }
  }

  // Use fewer rounds if four would be too small to keep `parallel` trials in flight.
  const auto rounds = std::clamp<std::size_t>(procedure.trials / procedure.parallel, 1, kRounds);
  std::mt19937 generator(plan.shuffle);
  for (std::size_t round = 0; round < rounds; ++round) {
    std::ranges::shuffle(all, generator);
    for (const auto& series : all) series->run_round((procedure.trials + round) / rounds);
  }
  while (!all.empty()) std::erase_if(all, [](const auto& series) { return !series->top_up(); });
  conclude(procedure, results);
  return results;
}

Json to_json(const BenchPlan& plan, const std::vector<BenchResult>& results) {
  const Procedure& procedure = plan.procedure;
  return Json::object({{"version", kFormatVersion},
                       {"procedure", procedure.name},
                       {"headline", procedure.headline},
                       {"image", plan.image.value_or("default")},
                       {"network", to_string(plan.network)},
                       {"trials", procedure.trials},
                       {"parallel", std::min(procedure.parallel, procedure.trials)},
                       {"shuffle", plan.shuffle},
                       {"results", array_of(results, [&](const BenchResult& each) {
                          return to_json(procedure, each);
                        })}});
}

}  // namespace sandfork::bench
