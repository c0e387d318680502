#include "evals/runner/runner.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <set>

#include "base/backoff.hpp"
#include "base/errors.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/blame.hpp"
#include "evals/results/run_folder.hpp"
#include "evals/runner/budget.hpp"
#include "evals/runner/jobs.hpp"
#include "evals/runner/workers.hpp"

namespace sandfork {
namespace {

using namespace evals;
using namespace std::chrono_literals;

/// A delegate may take thousands of attempts at once, which says nothing of this machine.
constexpr std::size_t kPreparedAtOnceForDelegate = 4;

/// What an attempt keeps of an earlier try: why that errored, and what it cost.
void carry_forward(const Attempt& earlier, Attempt& attempt) {
  attempt.retried = earlier.retried;
  if (earlier.verdict == Verdict::errored) attempt.retried.push_back(earlier.reason);
  attempt.retried_usage = earlier.total_usage();
}

class Runner {
 public:
  /// `earlier` has the attempts that the run has already.
  Runner(const Plan& plan, const EvalOptions& options, Delegate* delegate, const Run& earlier)
      : options_(&options),
        delegate_(delegate),
        workers_(options),
        preparations_(options.provider_named,
                      delegate != nullptr ? kPreparedAtOnceForDelegate : options.parallel),
        jobs_(find_jobs(plan, earlier, preparations_, options)) {
    for (const Plan::Pairing& pairing : plan.pairings) {
      const Experiment& experiment = pairing.candidate->experiment;
      budgets_.try_emplace(experiment.name, experiment.budget);
    }
    for (const Job& job : jobs_) unfinished_[job.pairing].insert(job.number);
    for (const Attempt& attempt : earlier.attempts) {
      if (budgets_.contains(attempt.experiment))
        budgets_.at(attempt.experiment).add_earlier(attempt);
      note_verdict(attempt);
    }
  }

  /// Prepares what can hold a mistake, so that it shows before any model is called.
  void find_mistakes() {
    std::map<const Plan::Pairing*, const Job*> by_pairing;
    for (const Job& job : jobs_) {
      const Eval& eval = *job.pairing->eval;
      if (eval.is_prepared_first() && eval.reason_to_skip().empty())
        by_pairing.try_emplace(job.pairing, &job);
    }
    const std::vector<std::pair<const Plan::Pairing*, const Job*>> firsts(by_pairing.begin(),
                                                                          by_pairing.end());
    workers_.run(firsts.size(), "evals prepared", [&](std::size_t i, const std::stop_token& stop) {
      const auto& [pairing, job] = firsts[i];
      preparations_.find_mistakes(*pairing,
                                  job->kind == Job::Kind::attempt ? nullptr : job->earlier,
                                  workers_.task_for(pairing->eval->name(), stop));
    });
  }

  void run(const std::string& id) {
    run_ = id;
    try {
      workers_.run(jobs_.size(), "attempts done",
                   [this](std::size_t i, const std::stop_token& stop) { work_on(jobs_[i], stop); });
    } catch (const Outage& outage) {
      fail(outage.code(), outage.what() + ("; to carry on, add --resume " + run_));
    }
  }

 private:
  const std::filesystem::path& project() const { return options_->project.project; }

  const Start& start_for(const Job& job, const TaskOptions& task) {
    return job.kind == Job::Kind::attempt
               ? preparations_.start(*job.pairing, task)
               : preparations_.start_of(*job.pairing, *job.earlier, task);
  }

  void note_verdict(const Attempt& attempt) {
    const std::scoped_lock lock(mutex_);
    auto& numbers = passed_[{attempt.experiment, attempt.eval}];
    numbers.erase(attempt.number);
    if (attempt.verdict == Verdict::passed) numbers.insert(attempt.number);
  }

  std::string reason_to_skip(const Job& job) {
    const Experiment& experiment = job.pairing->candidate->experiment;
    const std::scoped_lock lock(mutex_);
    const auto& passed = passed_[{experiment.name, job.pairing->eval->name()}];
    if (experiment.early_exit && !passed.empty() && *passed.begin() < job.number)
      return "an earlier attempt has passed";
    return job.pairing->eval->reason_to_skip();
  }

  Attempt begin(const Job& job) const {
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

  /// Returns whether the attempt is recorded already.
  bool try_once(const Plan::Pairing& pairing, const Start& start, Attempt& attempt,
                const TaskOptions& task) const {
    attempt.base = start.snapshot;
    attempt.started = std::chrono::system_clock::now();
    if (delegate_ == nullptr) {
      make_attempt(*pairing.eval, *pairing.candidate, start, attempt, task);
      return false;
    }
    attempt = delegate_->make(pairing, start, attempt, task);
    return true;
  }

  static void delete_snapshots(const Job& job, const Attempt& attempt) {
    const Provider provider = job.pairing->eval->provider_for(job.pairing->candidate->experiment);
    for (const SavedTurn& turn : attempt.turns)
      best_effort([&] { provider.delete_snapshot(turn.snapshot); });
  }

  /// Tries again after each outage. Returns whether the attempt is recorded already.
  bool make(const Job& job, Attempt& attempt, const TaskOptions& task) {
    const Plan::Pairing& pairing = *job.pairing;
    const Experiment& experiment = pairing.candidate->experiment;
    attempt.digests = preparations_.digests(pairing, task);
    if (const auto* installation = preparations_.installation(experiment, task))
      attempt.setup = installation->manifest();
    const Start& start = start_for(job, task);
    const Attempt begun = attempt;
    for (Backoff backoff(experiment.retries, 2s, 10min);;) {
      const bool is_recorded = try_once(pairing, start, attempt, task);
      // A script or a recording would give the same answers again.
      if (attempt.ended_by != Ending::outage || attempt.scripted() || task.stop.stop_requested())
        return is_recorded;
      const Timeout asked = attempt.turns.empty() ? Timeout() : attempt.turns.back().retry_after;
      if (!backoff.pause({.stop = task.stop}, asked)) return is_recorded;
      task.on_progress({Progress::Kind::notice, "trying attempt " + std::to_string(job.number) +
                                                    " of " + experiment.name +
                                                    " again: " + attempt.reason});
      delete_snapshots(job, attempt);
      const Attempt earlier = std::exchange(attempt, begun);
      carry_forward(earlier, attempt);
    }
  }

  void attempt(const Job& job, const TaskOptions& task) {
    Attempt attempt = begin(job);
    if (job.earlier != nullptr) carry_forward(*job.earlier, attempt);
    attempt.reason = reason_to_skip(job);
    Budget& budget = budgets_.at(attempt.experiment);
    if (attempt.reason.empty() && !budget.start(task.stop)) attempt.reason = "the budget is spent";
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
      if (make(job, attempt, task)) {
        report(attempt);
        return;
      }
    } catch (const Outage&) {
      throw;
    } catch (const std::exception& error) {
      note_outside_fault(attempt, error);
    }
    // Finished work is kept so that `--resume` need only grade it, and a cost so that it counts.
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

  void grade_again(const Job& job, const TaskOptions& task) {
    const Plan::Pairing& pairing = *job.pairing;
    Attempt attempt = Runs(options_->project).attempt(*job.earlier);
    const evals::Mask mask = pairing.mask();
    mask.undo(attempt);
    attempt.earlier_verdict = attempt.verdict;
    attempt.reason.clear();
    try {
      const Start& start = start_for(job, task);
      adopt_grading(preparations_.digests(pairing, task), attempt);
      grade_attempt(*pairing.eval, *pairing.candidate, start, attempt,
                    {.keeps_results = job.kind == Job::Kind::judge, .stop = task.stop});
    } catch (const std::exception& error) {
      note_outside_fault(attempt, error);
    }
    if (task.stop.stop_requested() && attempt.verdict == Verdict::errored) return;
    budgets_.at(attempt.experiment).spend(cost_of(attempt) - cost_of(*job.earlier));
    mask.apply(attempt);
    evals::rewrite_grading(project(), attempt);
    report(attempt);
  }

  void work_on(const Job& job, const std::stop_token& stop) {
    std::set<std::size_t>& unfinished = unfinished_.at(job.pairing);
    const ScopeGuard finish([&] {
      const std::scoped_lock lock(mutex_);
      unfinished.erase(job.number);
      job_finished_.notify_all();
    });
    // One at a time, or all would have started before the first has passed. The lower numbers are
    // under way already, since jobs start in order.
    if (job.pairing->candidate->experiment.early_exit) {
      std::unique_lock lock(mutex_);
      job_finished_.wait(lock, [&] { return *unfinished.begin() == job.number; });
    }
    if (stop.stop_requested()) return;
    const TaskOptions task = workers_.task_for(job.pairing->eval->name(), stop);
    try {
      job.kind == Job::Kind::attempt ? attempt(job, task) : grade_again(job, task);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
    }
  }

  void record(const Job& job, Attempt& attempt) {
    job.pairing->mask().apply(attempt);
    attempt.duration = std::chrono::system_clock::now() - attempt.started;
    evals::write_attempt(project(), attempt);
    report(attempt);
  }

  void report(const Attempt& attempt) {
    note_verdict(attempt);
    workers_.report(attempt);
  }

  const EvalOptions* options_;
  std::string run_;
  Delegate* delegate_;
  Workers workers_;
  Preparations preparations_;
  std::vector<Job> jobs_;
  /// These two have all their keys before any thread starts.
  std::map<std::string, Budget> budgets_;
  /// The numbers of the jobs that have not ended yet.
  std::map<const Plan::Pairing*, std::set<std::size_t>> unfinished_;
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

Run evals::run(EvalOptions options, Delegate* delegate) {
  const Plan plan = Plan::read(options, false);
  if (delegate != nullptr) options.parallel = delegate->begin(plan, options);
  Runner runner(plan, options, delegate, {});
  runner.find_mistakes();
  const std::string id = evals::start_run(options.project.project, plan.describe(options));
  const Lock held = hold_run(options.project.project, id);
  if (options.on_progress)
    options.on_progress(
        {Progress::Kind::notice,
         "the run " + id + " has " + std::to_string(plan.attempts()) + " attempts to make"});
  runner.run(id);
  return Runs(options.project).read(id);
}

Run evals::resume(const std::string& run, EvalOptions options, Delegate* delegate) {
  const Runs runs(options.project);
  const std::filesystem::path& project = options.project.project;
  const std::string id = runs.read(run).id;
  const Lock held = hold_run(project, id);
  const Json record = read_run_file(project, id);
  if (record["regraded_from"].is_text())
    fail(ErrorCode::invalid_input, "the run " + id +
                                       " is a regrading; regrade it again, or resume " +
                                       quote(record["regraded_from"].text()));
  recall_options(record, options);
  const Plan plan = Plan::read(options, false);
  const Run earlier = runs.read(id);
  Runner runner(plan, options, delegate, earlier);
  if (delegate != nullptr) options.parallel = delegate->begin(plan, options);
  runner.find_mistakes();
  replace_file(
      held.fd(), evals::kRunFile,
      record.with(plan.describe(options)).with({{"format", evals::kRecordFormat}}).pretty());
  runner.run(id);
  return runs.read(id);
}

}  // namespace sandfork
