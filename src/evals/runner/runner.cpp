#include "evals/runner/runner.hpp"

#include <condition_variable>
#include <map>
#include <set>

#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/results/result_text.hpp"
#include "evals/results/run_folder.hpp"
#include "evals/runner/budget.hpp"
#include "evals/runner/job_pool.hpp"
#include "evals/runner/pending_jobs.hpp"

namespace sandfork {
namespace {

using namespace evals;

/// An executor may run thousands of attempts at once, but they are all prepared on this machine.
constexpr std::size_t kPreparedAtOnceForExecutor = 4;

/// Copies from an earlier try why it errored and what it cost.
void carry_forward(const Attempt& earlier, Attempt& attempt) {
  attempt.retried = earlier.retried;
  if (earlier.verdict == Verdict::errored) attempt.retried.push_back(earlier.reason);
  attempt.retried_usage = earlier.total_usage();
}

class Runner {
 public:
  /// `earlier` holds the attempts that the run has already recorded.
  Runner(const RunPlan& plan, const EvalOptions& options, RemoteExecutor* executor,
         const Run& earlier)
      : options_(&options),
        executor_(executor),
        pool_(options),
        preparations_(options.provider_named,
                      executor != nullptr ? kPreparedAtOnceForExecutor : options.parallel),
        jobs_(find_jobs(plan, earlier, preparations_, options)) {
    for (const RunPlan::Pairing& pairing : plan.pairings) {
      const Experiment& experiment = pairing.candidate->experiment;
      budgets_.try_emplace(experiment.name, experiment.budget);
    }
    for (const RunJob& job : jobs_) unfinished_[job.pairing].insert(job.number);
    for (const Attempt& attempt : earlier.attempts) {
      if (budgets_.contains(attempt.experiment))
        budgets_.at(attempt.experiment).add_earlier(attempt);
      note_verdict(attempt);
    }
  }

  /// Prepares the evals that have a preflight, so that a mistake shows before any model is called.
  void find_mistakes() {
    std::map<const RunPlan::Pairing*, const RunJob*> by_pairing;
    for (const RunJob& job : jobs_) {
      const Eval& eval = *job.pairing->eval;
      if (eval.is_prepared_first() && eval.reason_to_skip().empty())
        by_pairing.try_emplace(job.pairing, &job);
    }
    const std::vector<std::pair<const RunPlan::Pairing*, const RunJob*>> firsts(by_pairing.begin(),
                                                                                by_pairing.end());
    pool_.run(firsts.size(), "evals prepared", [&](std::size_t i, const std::stop_token& stop) {
      const auto& [pairing, job] = firsts[i];
      preparations_.find_mistakes(*pairing,
                                  job->kind == RunJob::Kind::attempt ? nullptr : job->earlier,
                                  pool_.task_for(pairing->eval->name(), stop));
    });
  }

  void run(const std::string& id) {
    run_ = id;
    std::vector<Provider> providers;
    for (const RunJob& job : jobs_) {
      if (executor_ == nullptr && jobs_.size() > 1)
        providers.push_back(job.pairing->candidate->experiment.environment.provider);
    }
    const auto start_ahead = [&](std::size_t count) {
      // If a provider cannot be used, the attempts report that.
      for (const Provider& provider : providers) succeeds([&] { provider.start_ahead(count); });
    };
    start_ahead(2);
    const ScopeGuard end_spares([&] { start_ahead(0); });
    try {
      pool_.run(jobs_.size(), "attempts done",
                [this](std::size_t i, const std::stop_token& stop) { work_on(jobs_[i], stop); });
    } catch (const ExecutorOutage& outage) {
      fail(outage.code(), outage.what() + ("; to carry on, add --resume " + run_));
    }
  }

 private:
  const std::filesystem::path& project() const { return options_->project.project; }

  void note_verdict(const Attempt& attempt) {
    const std::scoped_lock lock(mutex_);
    auto& numbers = passed_[{attempt.experiment, attempt.eval}];
    numbers.erase(attempt.number);
    if (attempt.verdict == Verdict::passed) numbers.insert(attempt.number);
  }

  std::string reason_to_skip(const RunJob& job) {
    const Experiment& experiment = job.pairing->candidate->experiment;
    const std::scoped_lock lock(mutex_);
    const auto& passed = passed_[{experiment.name, job.pairing->eval->name()}];
    if (experiment.early_exit && !passed.empty() && *passed.begin() < job.number)
      return kSkippedByEarlyExit;
    return job.pairing->eval->reason_to_skip();
  }

  Attempt begin(const RunJob& job) const {
    const Experiment& experiment = job.pairing->candidate->experiment;
    return {.run = run_,
            .experiment = experiment.name,
            .eval = job.pairing->eval->name(),
            .number = job.number,
            .agent = experiment.agent.name(),
            .model = experiment.model.name,
            .started = std::chrono::system_clock::now(),
            .early_exit = experiment.early_exit};
  }

  static void delete_snapshots(const RunJob& job, const Attempt& attempt) {
    const Provider provider = job.pairing->eval->provider_for(job.pairing->candidate->experiment);
    for (const SavedTurn& turn : attempt.turns) {
      if (!turn.snapshot.empty()) best_effort([&] { provider.delete_snapshot(turn.snapshot); });
    }
  }

  /// Makes the attempt, and tries again after each outage.
  void make(const RunJob& job, Attempt& attempt, const TaskOptions& task) {
    const RunPlan::Pairing& pairing = *job.pairing;
    const Experiment& experiment = pairing.candidate->experiment;
    attempt.digests = preparations_.digests(pairing, task);
    if (const auto* installation = preparations_.installation(experiment, task))
      attempt.setup = installation->manifest();
    const StartPoint& start = preparations_.start(pairing, task);
    const Attempt begun = attempt;
    for (Backoff backoff(experiment.retries, 2s, 10min);;) {
      attempt.base = start.snapshot;
      attempt.started = std::chrono::system_clock::now();
      if (executor_ == nullptr) {
        make_attempt(*pairing.eval, *pairing.candidate, start, attempt, task);
      } else {
        attempt = executor_->make(pairing, start, attempt, task);
      }
      // A script or a recording would give the same answers again.
      if (attempt.ended_by != Ending::outage || attempt.scripted() || task.stop.stop_requested())
        return;
      const Timeout asked = attempt.turns.empty() ? Timeout() : attempt.turns.back().retry_after;
      if (!backoff.pause({.stop = task.stop}, asked)) return;
      task.on_progress({Progress::Kind::notice, "trying attempt " + std::to_string(job.number) +
                                                    " of " + experiment.name +
                                                    " again: " + attempt.reason});
      delete_snapshots(job, attempt);
      const Attempt earlier = std::exchange(attempt, begun);
      carry_forward(earlier, attempt);
    }
  }

  void attempt(const RunJob& job, const TaskOptions& task) {
    Attempt attempt = begin(job);
    if (job.earlier != nullptr) carry_forward(*job.earlier, attempt);
    attempt.reason = reason_to_skip(job);
    Budget& budget = budgets_.at(attempt.experiment);
    if (attempt.reason.empty() && !budget.start(task.stop)) attempt.reason = kSkippedByBudget;
    if (!attempt.reason.empty()) {
      // An attempt that errored stays so until it is made again.
      if (job.earlier != nullptr && job.earlier->verdict == Verdict::errored) {
        task.on_progress({Progress::Kind::notice, "attempt " + std::to_string(job.number) + " of " +
                                                      attempt.experiment +
                                                      " is not made again: " + attempt.reason});
        return;
      }
      attempt.verdict = Verdict::skipped;
      record(job, attempt);
      return;
    }

    const double counted = cost_of(attempt);
    const ScopeGuard count([&] { budget.finish(attempt, counted); });
    try {
      make(job, attempt, task);
      // An executor has recorded the attempt already.
      if (executor_ != nullptr) {
        report(attempt);
        return;
      }
    } catch (const ExecutorOutage&) {
      throw;
    } catch (const std::exception& error) {
      note_outside_fault(attempt, error);
    }
    // After an interruption, finished work is recorded so that `--resume` only has to grade it. An
    // unfinished attempt is recorded only if it cost something, so that the cost counts.
    if (task.stop.stop_requested() && attempt.verdict == Verdict::errored &&
        !attempt.is_regradable) {
      if (cost_of(attempt) == counted) {
        delete_snapshots(job, attempt);
        return;
      }
      attempt.ended_by = Ending::interrupted;
    }
    record(job, attempt);
  }

  void grade_again(const RunJob& job, const TaskOptions& task) {
    const RunPlan::Pairing& pairing = *job.pairing;
    Attempt attempt = Runs(options_->project).attempt(*job.earlier);
    const evals::RecordMask mask = pairing.mask();
    mask.undo(attempt);
    attempt.earlier_verdict = attempt.verdict;
    attempt.reason.clear();
    try {
      const StartPoint& start = preparations_.start_of(pairing, *job.earlier, task);
      adopt_grading(preparations_.digests(pairing, task), attempt);
      grade_attempt(*pairing.eval, *pairing.candidate, start, attempt,
                    {.keeps_results = job.kind == RunJob::Kind::judge, .stop = task.stop});
    } catch (const std::exception& error) {
      note_outside_fault(attempt, error);
    }
    if (task.stop.stop_requested() && attempt.verdict == Verdict::errored) return;
    budgets_.at(attempt.experiment).spend(cost_of(attempt) - cost_of(*job.earlier));
    mask.apply(attempt);
    evals::rewrite_grading(project(), attempt);
    report(attempt);
  }

  void work_on(const RunJob& job, const std::stop_token& stop) {
    std::set<std::size_t>& unfinished = unfinished_.at(job.pairing);
    const ScopeGuard finish([&] {
      const std::scoped_lock lock(mutex_);
      unfinished.erase(job.number);
      job_finished_.notify_all();
    });
    // With `early_exit`, attempts run one at a time, or all would start before the first had
    // passed. Jobs start in order, so the attempts with lower numbers are already running.
    if (job.pairing->candidate->experiment.early_exit) {
      std::unique_lock lock(mutex_);
      job_finished_.wait(lock, [&] { return *unfinished.begin() == job.number; });
    }
    if (stop.stop_requested()) return;
    const TaskOptions task = pool_.task_for(job.pairing->eval->name(), stop);
    unless_error(ErrorCode::cancelled, [&] {
      job.kind == RunJob::Kind::attempt ? attempt(job, task) : grade_again(job, task);
    });
  }

  void record(const RunJob& job, Attempt& attempt) {
    job.pairing->mask().apply(attempt);
    attempt.duration = std::chrono::system_clock::now() - attempt.started;
    evals::write_attempt(project(), attempt);
    report(attempt);
  }

  void report(const Attempt& attempt) {
    note_verdict(attempt);
    pool_.report(attempt);
  }

  const EvalOptions* options_;
  std::string run_;
  RemoteExecutor* executor_;
  JobPool pool_;
  Preparations preparations_;
  std::vector<RunJob> jobs_;
  /// `budgets_` and `unfinished_` have all their keys before any thread starts.
  std::map<std::string, Budget> budgets_;
  /// The numbers of the jobs that have not ended yet.
  std::map<const RunPlan::Pairing*, std::set<std::size_t>> unfinished_;
  std::mutex mutex_;
  std::condition_variable job_finished_;
  /// The numbers of the attempts that have passed, by experiment and eval.
  std::map<std::pair<std::string, std::string>, std::set<std::size_t>> passed_;
};

}  // namespace

Run run_evals(const EvalOptions& options) { return evals::run(options, nullptr); }

Run resume_evals(const std::string& run, EvalOptions options) {
  return evals::resume(run, std::move(options), nullptr);
}

Run evals::run(EvalOptions options, RemoteExecutor* executor) {
  const RunPlan plan = RunPlan::read(options, false);
  if (executor != nullptr) options.parallel = executor->begin(plan, options);
  Runner runner(plan, options, executor, {});
  runner.find_mistakes();
  const std::string id = evals::start_run(options.project.project, plan.describe(options));
  const Lock held = hold_run(options.project.project, id);
  if (options.on_progress)
    options.on_progress(
        {Progress::Kind::notice,
         "the run " + id + " has " + count_of(plan.attempts(), "attempt") + " to make"});
  runner.run(id);
  return Runs(options.project).read(id);
}

Run evals::resume(const std::string& run, EvalOptions options, RemoteExecutor* executor) {
  const Runs runs(options.project);
  const std::filesystem::path& project = options.project.project;
  const std::string id = runs.read(run).id;
  const Lock held = hold_run(project, id);
  const Json record = read_run_file(project, id);
  if (record["regraded_from"].is_text())
    fail_input("the run " + id + " is a regrading; regrade it again, or resume " +
               quote(record["regraded_from"].text()));
  recall_options(record, options);
  const RunPlan plan = RunPlan::read(options, false);
  const Run earlier = runs.read(id);
  Runner runner(plan, options, executor, earlier);
  if (executor != nullptr) options.parallel = executor->begin(plan, options);
  runner.find_mistakes();
  replace_file(
      held.fd(), evals::kRunFile,
      record.with(plan.describe(options)).with({{"format", evals::kRecordFormat}}).pretty());
  runner.run(id);
  return runs.read(id);
}

}  // namespace sandfork
