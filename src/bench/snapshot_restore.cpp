#include "bench/snapshot_restore.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "bench/stopwatch.hpp"

namespace sandfork::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kMarker = "boxrouter-snapshot-marker/v1";
constexpr const char* kWriteMarker =
    "mkdir -p /workspace/snapshot && printf %s boxrouter-snapshot-marker/v1 > "
    "/workspace/snapshot/marker";

[[noreturn]] void fail_trial(const std::string& reason) { fail(ErrorCode::internal, reason); }

CreateOptions options_for(const Plan& plan, const std::optional<Snapshot>& from = {}) {
  CreateOptions options{.provider = plan.provider, .network = plan.network, .stop = plan.stop};
  if (from) {
    options.from = *from;
  } else {
    options.image = plan.image;
  }
  return options;
}

class TrialRun {
 public:
  explicit TrialRun(const Plan& plan) : plan_(&plan) {}

  Trial run() {
    try {
      const ScopeGuard delete_on_failure([&] {
        if (snapshot_) plan_->provider.delete_snapshot(*snapshot_);
      });
      save();
      restore();
    } catch (const Error& error) {
      trial_.failure = step_ + ": " + error.what();
    }
    return trial_;
  }

 private:
  template <class Action>
  double step(const std::string& name, std::chrono::seconds limit, const Action& action) {
    step_ = name;
    limit_ = limit;
    const double taken = milliseconds_of(action);
    if (taken * 1ms > limit) fail_trial("it took longer than its limit");
    return taken;
  }

  Sandbox create() const {
    CreateOptions options = options_for(*plan_, snapshot_);
    options.timeout = limit_;
    return create_sandbox(options);
  }

  std::string output_of(const Sandbox& sandbox, const Command& command) const {
    const RunResult result = sandbox.run(command, {.timeout = limit_, .stop = plan_->stop});
    if (result.timed_out) fail_trial("it took longer than its limit");
    if (!result.ok()) {
      fail_trial("exit status " + std::to_string(result.exit_code) + ", " + quote(result.err));
    }
    return result.out;
  }

  void destroy_and_confirm(const Sandbox& sandbox) const {
    sandbox.destroy();
    try {
      plan_->provider.connect(sandbox.id());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::not_found) return;
      throw;
    }
    fail_trial("the sandbox is still there");
  }

  void save() {
    std::unique_ptr<Sandbox> source;
    step("Create source", 5min, [&] { source = std::make_unique<Sandbox>(create()); });
    step("Readiness check", 30s, [&] { output_of(*source, {"true"}); });
    step("Write marker", 30s, [&] { output_of(*source, kWriteMarker); });
    trial_.snapshot = step("Snapshot", 10min, [&] { snapshot_ = source->snapshot(); });
    step("Destroy source", 5min, [&] { destroy_and_confirm(*source); });
  }

  void restore() {
    std::unique_ptr<Sandbox> copy;
    trial_.restore =
        step("Create from Snapshot", 5min, [&] { copy = std::make_unique<Sandbox>(create()); });
    const std::string clocked = "date +%s%N && " + std::string(kLoadRuntimes) + " && date +%s%N";
    std::string output;
    trial_.load_runtimes = step("Load Runtimes", 100s, [&] { output = output_of(*copy, clocked); });
    trial_.runtimes_inside = between_clock_readings(output);
    step("Verify marker", 30s, [&] {
      const std::string marker = output_of(*copy, "cat /workspace/snapshot/marker");
      if (marker != kMarker) fail_trial("it reads " + quote(marker));
    });
    step("Destroy restored sandbox", 5min, [&] { destroy_and_confirm(*copy); });
    step("Delete snapshot", 5min, [&] {
      const Snapshot snapshot = snapshot_.value_or(Snapshot{});
      plan_->provider.delete_snapshot(snapshot);
      if (plan_->provider.find_snapshot(snapshot)) fail_trial("the snapshot is still there");
      snapshot_.reset();
    });
  }

  static double between_clock_readings(std::string_view output) {
    if (output.ends_with('\n')) output.remove_suffix(1);
    const auto lines = split(output, '\n');
    const auto before = parse_number<std::int64_t>(lines.front());
    const auto after = parse_number<std::int64_t>(lines.back());
    if (lines.size() < 2 || !before || !after) fail_trial("the clock readings were lost");
    return static_cast<double>(*after - *before) / 1e6;
  }

  const Plan* plan_;
  Trial trial_;
  std::string step_;
  std::chrono::seconds limit_{};
  std::optional<Snapshot> snapshot_;
};

std::vector<Trial> run_trials(const Plan& plan) {
  std::vector<Trial> trials(plan.trials);
  std::atomic<std::size_t> next = 0;
  std::mutex reporting;
  std::size_t done = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < trials.size() && !plan.stop.stop_requested(); i = next++) {
      trials[i] = TrialRun(plan).run();
      const std::scoped_lock lock(reporting);
      const std::string text =
          "Trial " + std::to_string(++done) + " of " + std::to_string(trials.size());
      if (plan.on_progress) plan.on_progress({.text = text});
    }
  };
  std::vector<std::jthread> workers;
  while (workers.size() < std::min(plan.parallel, plan.trials)) workers.emplace_back(work);
  workers.clear();
  Patience{.stop = plan.stop}.require();
  return trials;
}

}  // namespace

Result snapshot_restore(const Plan& plan) {
  // Outside the trials: this builds a missing image, and fails once for a bad one.
  CreateOptions first = options_for(plan);
  first.on_progress = plan.on_progress;
  create_sandbox(first).destroy();

  Result result{.provider = plan.provider.name(), .trials = run_trials(plan)};
  std::vector<Trial> good = result.trials;
  std::erase_if(good, [](const Trial& trial) { return !trial.failure.empty(); });
  result.successes = good.size();
  if (good.empty()) return result;

  const auto add_stage = [&](const char* name, const auto& value_of) {
    std::vector<double> values;
    std::ranges::transform(good, std::back_inserter(values), value_of);
    result.stages.emplace_back(name, summarize(values));
  };
  add_stage("snapshot", &Trial::snapshot);
  add_stage("restore", &Trial::restore);
  add_stage("load_runtimes", &Trial::load_runtimes);
  add_stage("total", [](const Trial& t) { return t.snapshot + t.restore + t.load_runtimes; });
  return result;
}

}  // namespace sandfork::bench
