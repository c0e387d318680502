#include "evals/results/attempt_counts.hpp"

#include <algorithm>

#include "evals/attempt/attempt_record.hpp"

namespace sandfork::evals {
namespace {

bool has_passed(const Attempt* attempt) { return attempt->verdict == Verdict::passed; }

/// In records of format 1, only this reason shows that the experiment had `early_exit`.
bool is_skipped_by_early_exit(const Attempt* attempt) {
  return attempt->verdict == Verdict::skipped && attempt->reason == kSkippedByEarlyExit;
}

bool is_skipped_on_purpose(const Attempt* attempt) {
  return attempt->verdict == Verdict::skipped && !is_skipped_by_early_exit(attempt) &&
         attempt->reason != kSkippedByBudget;
}

bool is_excluded(const EvalCounts& eval) {
  const auto has_no_check = [](const Attempt* each) { return each->verdict == Verdict::ungraded; };
  return eval.graded.empty() && !eval.attempts.empty() &&
         (std::ranges::all_of(eval.attempts, is_skipped_on_purpose) ||
          std::ranges::any_of(eval.attempts, has_no_check));
}

void count_all(EvalCounts& eval) {
  const auto passed = static_cast<std::size_t>(std::ranges::count_if(eval.graded, has_passed));
  eval.seen = {passed, eval.graded.size()};
  eval.worst = {passed, eval.graded.size() + eval.left_out()};
  eval.best = {passed + eval.left_out(), eval.worst.total};
}

/// With `early_exit`, a later attempt is made only after a failure. Counting later attempts would
/// overweight hard evals, and averaging them per eval would flatter. The first attempt is unbiased.
void count_first(EvalCounts& eval) {
  eval.worst = {0, 1};
  eval.best = {1, 1};
  if (eval.graded.empty()) return;
  eval.seen = has_passed(eval.graded[0]) ? eval.best : eval.worst;
  if (eval.graded[0]->number == 1) eval.worst = eval.best = eval.seen;
  // Regrading can take away the pass for which the others were skipped.
  if (std::ranges::any_of(eval.graded, has_passed))
    eval.spared =
        static_cast<std::size_t>(std::ranges::count_if(eval.attempts, is_skipped_by_early_exit));
}

void complete(EvalCounts& eval, bool early_exit) {
  std::ranges::sort(eval.attempts, {}, &Attempt::number);
  std::ranges::copy_if(eval.attempts, std::back_inserter(eval.graded), &Attempt::is_graded);
  eval.is_excluded = is_excluded(eval);
  early_exit ? count_first(eval) : count_all(eval);
}

}  // namespace

Verdict outcome_of(const Attempt& attempt) {
  const bool claims_grade =
      attempt.verdict == Verdict::passed || attempt.verdict == Verdict::failed;
  return claims_grade && !attempt.is_graded() ? Verdict::ungraded : attempt.verdict;
}

bool has_changed_verdict(const Attempt& attempt) {
  return attempt.earlier_verdict && *attempt.earlier_verdict != attempt.verdict;
}

std::size_t missing_from(const Run& run) {
  return run.planned - std::min(run.planned, run.attempts.size());
}

RunCounts::RunCounts(const Run& run) : unattributed(missing_from(run)) {
  for (const Attempt& attempt : run.attempts) {
    ExperimentCounts& experiment = experiments[attempt.experiment];
    experiment.evals[attempt.eval].attempts.push_back(&attempt);
    experiment.early_exit |= attempt.early_exit || is_skipped_by_early_exit(&attempt);
    experiment.scripted |= attempt.scripted();
  }
  for (const auto& [name, evals] : run.plan) {
    for (const auto& [eval_name, planned] : evals) {
      if (planned == 0) continue;
      EvalCounts& eval = experiments[name].evals[eval_name];
      eval.missing = planned - std::min(planned, eval.attempts.size());
      unattributed -= std::min(unattributed, eval.missing);
    }
  }
  for (auto& [name, experiment] : experiments) {
    for (auto& [eval_name, eval] : experiment.evals) complete(eval, experiment.early_exit);
  }
}

}  // namespace sandfork::evals
