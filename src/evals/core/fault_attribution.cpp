#include "evals/core/fault_attribution.hpp"

#include "agents/adapters/agent_table.hpp"
#include "agents/core/turn_ending.hpp"
#include "base/errors.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/verdict.hpp"

namespace sandfork::evals {
namespace {

void keep_output(const std::exception& error, Attempt& attempt) {
  if (const auto* step = dynamic_cast<const environments::StepFailure*>(&error))
    attempt.setup_output = step->output();
}

bool is_retryable(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr && ours->retryable();
}

class FaultAttribution {
 public:
  FaultAttribution(const Eval& eval, const Candidate& candidate, const StartPoint& start,
                   Attempt& attempt, std::stop_token stop)
      : eval_(&eval),
        candidate_(&candidate),
        start_(&start),
        attempt_(&attempt),
        stop_(std::move(stop)) {}

  void run(const std::function<void()>& action) const {
    try {
      action();
    } catch (const LateFault& fault) {
      switch (fault.kind()) {
        case LateFault::Kind::hang: judge_hang(fault); break;
        case LateFault::Kind::download: judge_download(fault); break;
        case LateFault::Kind::teardown: judge_teardown(fault); break;
      }
    } catch (const std::exception& error) {
      judge(error);
    }
  }

 private:
  bool can_make_controls() const {
    return !stop_.stop_requested() && !attempt_->turns.empty() &&
           !agents::is_outside_fault(attempt_->ended_by) &&
           candidate_->experiment.agent.needs_sandbox() && !eval_->folder().empty();
  }

  /// Runs a control, and returns whether grading worked. `kind` names the built-in agent that
  /// replaces the real one. The real agent's `post_setup` hooks still run.
  bool works_for(const std::string& kind, bool tears_down) const {
    const agents::Definition& real = agents::Definition::of(candidate_->experiment.agent);
    Candidate control{candidate_->experiment, kind == "oracle", true};
    control.experiment.model = {};
    control.experiment.agent =
        agents::make_agent({.name = real.name,
                            .plan = real.plan,
                            .send = agents::Definition::of(agents::agent_of_kind(kind, {})).send,
                            .post_setup = real.post_setup,
                            .pre_teardown = tears_down ? real.pre_teardown : std::vector<Hook>()});
    Attempt scratch{.run = attempt_->run};
    const ScopeGuard keep_nothing([&] {
      for (const SavedTurn& turn : scratch.turns) {
        if (!turn.snapshot.empty()) start_->environment.provider.delete_snapshot(turn.snapshot);
      }
    });
    try {
      eval_->attempt(control, *start_, scratch, {stop_});
      return !agents::is_outside_fault(scratch.ended_by);
    } catch (const std::exception&) {
      return false;
    }
  }

  bool works_without_the_agent(bool tears_down) const {
    return works_for("nop", tears_down) ||
           (eval_->has_solution() && works_for("oracle", tears_down));
  }

  void judge_hang(const LateFault& fault) const {
    // Where the task is to mend an endless loop, only a solution can show that the tests are sound.
    if (!eval_->has_solution() || (can_make_controls() && works_without_the_agent(false))) return;
    attempt_->reason.clear();
    note_outside_fault(*attempt_, fault);
    if (!stop_.stop_requested()) attempt_->reason += ", and so it does with the eval's solution";
  }

  void judge_download(const LateFault& fault) const {
    if (can_make_controls()) {
      // The solution goes first, so that an outage that ends in between does not look harmless.
      const bool is_solvable = eval_->has_solution() && works_for("oracle", false);
      const bool can_download = works_for("nop", false);
      // The download always fails and the solution does not need it, so the verdict stands.
      if (is_solvable && !can_download) return;
      // The outage is over, or the agent's files are its cause, so a second verdict holds.
      if (can_download && works_on_a_second_try()) return;
    }
    attempt_->reason.clear();
    note_outside_fault(*attempt_, fault);
  }

  void judge_teardown(const LateFault& fault) const {
    // A hook that needs the task's result fails for every failed attempt, and for the controls too.
    const bool has_lost = attempt_->verdict == Verdict::failed;
    if (has_lost || (can_make_controls() && works_without_the_agent(true))) {
      attempt_->flags.push_back(std::string("After the agent's work, ") + fault.what() + ".");
    } else {
      note_outside_fault(*attempt_, fault);
    }
  }

  /// Grades the agent's work again, in case a transient fault was over by the time of the control.
  bool works_on_a_second_try() const {
    if (!eval_->can_grade_again(*attempt_)) return false;
    try {
      eval_->grade(*candidate_, *start_, *attempt_, {.stop = stop_});
    } catch (const LateFault&) {
      return true;  // There is a verdict, and the control has shown that the fault is avoidable.
    } catch (const std::exception&) {
      return false;
    }
    return true;
  }

  void judge(const std::exception& error) const {
    // Where the work cannot be graded again, a retryable error counts as an outside fault.
    const bool is_download = dynamic_cast<const SetupOutage*>(&error) != nullptr;
    const bool is_transient =
        (is_download || is_retryable(error)) && !eval_->can_grade_again(*attempt_);
    // A set-up command may have nothing to do on the untouched workspace. The preflight has seen it
    // work after the solution, so only the solution is a fair control.
    const bool needs_solution = dynamic_cast<const environments::StepFailure*>(&error) != nullptr &&
                                eval_->is_prepared_first() && eval_->has_solution();
    const bool is_agents =
        !is_transient && can_make_controls() &&
        (needs_solution ? works_for("oracle", false) : works_without_the_agent(false));
    if (is_agents && works_on_a_second_try()) return;
    // Without a solution, no control has had to download anything.
    const bool may_be_outage = is_download && !eval_->has_solution();
    if (!is_agents || may_be_outage || stop_.stop_requested()) {
      if (!attempt_->checks.empty()) attempt_->reason.clear();
      note_outside_fault(*attempt_, error);
      return;
    }
    keep_output(error, *attempt_);
    std::vector<CheckResult> checks = std::move(attempt_->checks);
    for (CheckResult& check : checks) {
      if (check.verdict == Verdict::errored && check.question.empty())
        check.verdict = Verdict::failed;
    }
    checks.insert(checks.begin(), {.label = "the agent's files broke the grading",
                                   .verdict = Verdict::failed,
                                   .reason = error.what()});
    set_verdict(std::move(checks), *attempt_);
  }

  const Eval* eval_;
  const Candidate* candidate_;
  const StartPoint* start_;
  Attempt* attempt_;
  std::stop_token stop_;
};

}  // namespace

void tear_down(AttemptRecorder& recorder) {
  try {
    recorder.finish();
  } catch (const Error& error) {
    throw LateFault(error.what(), LateFault::Kind::teardown);
  }
}

void make_attempt(const Eval& eval, const Candidate& candidate, const StartPoint& start,
                  Attempt& attempt, const TaskOptions& options) {
  if (candidate.experiment.agent.needs_sandbox()) attempt.limits = start.environment.limits;
  FaultAttribution(eval, candidate, start, attempt, options.stop).run([&] {
    eval.attempt(candidate, start, attempt, options);
  });
}

void grade_attempt(const Eval& eval, const Candidate& candidate, const StartPoint& start,
                   Attempt& attempt, const GradeOptions& options) {
  FaultAttribution(eval, candidate, start, attempt, options.stop).run([&] {
    eval.grade(candidate, start, attempt, options);
  });
}

void note_outside_fault(Attempt& attempt, const std::exception& error) {
  keep_output(error, attempt);
  note_fault(attempt, error.what());
  attempt.score.reset();
  const bool is_work_done = attempt.is_regradable || !attempt.checks.empty();
  if (!is_work_done && attempt.ended_by == Ending::none)
    attempt.ended_by = is_retryable(error) ? Ending::outage : Ending::fault;
}

}  // namespace sandfork::evals
