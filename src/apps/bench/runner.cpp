#include "apps/bench/runner.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <random>
#include <thread>

#include "base/errors.hpp"

namespace sandfork::bench {
namespace {

constexpr std::size_t kRounds = 4;
constexpr int kFormatVersion = 1;

CreateOptions options_for(const Plan& plan, const Provider& provider) {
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

/// Also builds a missing image outside the trials, and fails once for a bad one or a bad key.
std::string reason_to_leave_out(const Plan& plan, CreateOptions options) {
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
  Series(const Plan& plan, CreateOptions options, Result& result)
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
    TrialRecord record =
        Trial::run(options_, [&](Trial& trial) { plan_->procedure.run(trial, result_->variant); });
    const std::scoped_lock lock(mutex_);
    --in_flight_;
    if (record.deletion == Deletion::unconfirmed)
      result_->stopped = "something that it made may still be there; run 'sandfork gc'";
    if (record.outcome == Outcome::benchmark_error) result_->stopped = "the benchmark has a fault";
    record.round = round_;
    record.readings.merge(result_->trials[index].readings);
    result_->trials[index] = std::move(record);
    if (!plan_->on_progress) return;
    const std::string variant = result_->variant.empty() ? "" : ", " + result_->variant;
    plan_->on_progress({.text = result_->provider + variant + ": trial " +
                                std::to_string(result_->trials.size() - in_flight_) + " of " +
                                std::to_string(plan_->procedure.trials)});
  }

  const Plan* plan_;
  CreateOptions options_;
  Result* result_;
  std::mutex mutex_;
  std::size_t round_ = 0;
  std::size_t in_flight_ = 0;
  std::size_t fruitless_top_ups_ = 0;
};

}  // namespace

std::vector<Result> run(const Plan& plan) {
  const Procedure& procedure = plan.procedure;
  std::vector<Result> results;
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

  // Fewer rounds, if four would be too small to keep that many trials in flight.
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

Json to_json(const Plan& plan, const std::vector<Result>& results) {
  const Procedure& procedure = plan.procedure;
  return Json::object({{"version", kFormatVersion},
                       {"procedure", procedure.name},
                       {"headline", procedure.headline},
                       {"image", plan.image.value_or("default")},
                       {"network", to_string(plan.network)},
                       {"trials", procedure.trials},
                       {"parallel", std::min(procedure.parallel, procedure.trials)},
                       {"shuffle", plan.shuffle},
                       {"results", array_of(results, [&](const Result& each) {
                          return to_json(procedure, each);
                        })}});
}

}  // namespace sandfork::bench
