// Summarises each experiment in a run: its pass rate, pass@k, score, cost and counts.
#include <algorithm>

#include <sandfork/evals.hpp>

#include "evals/results/attempt_counts.hpp"

namespace sandfork {
namespace {

using namespace evals;

/// Estimates pass@k without bias, as 1 minus the chance that `k` of the attempts have all failed.
double pass_at(std::size_t k, const PassCount& count) {
  double all_fail = 1;
  for (std::size_t i = 0; i < k; ++i)
    all_fail *= std::max(0.0, real(count.total - count.passed) - real(i)) / real(count.total - i);
  return 1 - all_fail;
}

/// With `early_exit` the order of the attempts matters, so only the first `k` can be used.
double passes_within(std::size_t k, const EvalCounts& eval) {
  const auto first = std::span(eval.graded).first(std::min(k, eval.graded.size()));
  return std::ranges::count(first, Verdict::passed, &Attempt::verdict) > 0 ? 1 : 0;
}

std::size_t& count_for(Verdict verdict, ExperimentSummary& summary) {
  switch (verdict) {
    case Verdict::passed: return summary.passed;
    case Verdict::failed: return summary.failed;
    case Verdict::errored: return summary.errored;
    case Verdict::skipped: return summary.skipped;
    case Verdict::ungraded: break;
  }
  return summary.ungraded;
}

void add_attempt(const Attempt& attempt, ExperimentSummary& summary) {
  ++count_for(outcome_of(attempt), summary);
  summary.usage += attempt.total_usage();
  if (attempt.ended_by != Ending::none) ++summary.endings[std::string(to_string(attempt.ended_by))];
  if (!attempt.retried.empty()) ++summary.retried;
  if (has_changed_verdict(attempt)) ++summary.changed_verdicts;
  if (!attempt.is_graded()) return;
  if (attempt.verdict == Verdict::passed && !attempt.flags.empty()) ++summary.flagged_passes;
  summary.mean_duration += attempt.duration;
  for (const std::string& skill : attempt.skills_installed) summary.skills_loaded[skill];
  for (const std::string& skill : attempt.skills_loaded) ++summary.skills_loaded[skill];
}

std::optional<double> mean_score_of(const std::vector<const EvalCounts*>& evals) {
  std::vector<double> means;
  for (const EvalCounts* eval : evals) {
    std::vector<double> scores;
    for (const Attempt* attempt : eval->counted()) {
      if (attempt->score) scores.push_back(*attempt->score);
    }
    if (!scores.empty()) means.push_back(mean_of(scores));
  }
  return means.empty() ? std::nullopt : std::optional(mean_of(means));
}

/// Each of `evals` has a graded attempt.
void add_rates(const std::vector<const EvalCounts*>& evals, ExperimentSummary& summary) {
  std::vector<PassCount> counts;
  summary.k = SIZE_MAX;
  for (const EvalCounts* eval : evals) {
    counts.push_back(eval->seen);
    summary.counted += eval->seen.total;
    summary.counted_passed += eval->seen.passed;
    summary.k = std::min(summary.k, eval->graded.size() + eval->spared);
  }
  for (const EvalCounts* eval : evals)
    summary.pass_at_k +=
        summary.early_exit ? passes_within(summary.k, *eval) : pass_at(summary.k, eval->seen);
  summary.pass_at_k /= real(evals.size());
  const Estimate estimate = estimate_rate(counts);
  summary.evals = evals.size();
  summary.pass_rate = estimate.value;
  summary.interval = estimate.interval;
  summary.clustered_interval = estimate.clustered;
  summary.mean_score = mean_score_of(evals);
  summary.mean_duration /= static_cast<std::int64_t>(summary.passed + summary.failed);
}

Interval range_of(const ExperimentCounts& experiment) {
  std::vector<double> worst;
  std::vector<double> best;
  for (const auto& [name, eval] : experiment.evals) {
    if (eval.is_excluded) continue;
    worst.push_back(eval.worst.rate());
    best.push_back(eval.best.rate());
  }
  return worst.empty() ? Interval{0, 1} : Interval{mean_of(worst), mean_of(best)};
}

ExperimentSummary summary_of(const std::string& name, const RunCounts& counts) {
  const ExperimentCounts& experiment = counts.experiments.at(name);
  ExperimentSummary summary{
      .name = name, .scripted = experiment.scripted, .early_exit = experiment.early_exit};
  std::vector<const EvalCounts*> graded;
  for (const auto& [eval_name, eval] : experiment.evals) {
    for (const Attempt* attempt : eval.attempts) add_attempt(*attempt, summary);
    summary.missing += eval.missing;
    if (!eval.graded.empty()) graded.push_back(&eval);
  }
  if (counts.experiments.size() == 1) summary.missing += counts.unattributed;
  summary.left_out = summary.errored + summary.skipped + summary.ungraded + summary.missing;
  if (counts.unattributed == 0) summary.pass_rate_range = range_of(experiment);
  if (!graded.empty()) add_rates(graded, summary);
  return summary;
}

}  // namespace

std::vector<ExperimentSummary> summarize(const Run& run) {
  const RunCounts counts(run);
  std::vector<ExperimentSummary> all;
  all.reserve(counts.experiments.size());
  for (const auto& [name, experiment] : counts.experiments) all.push_back(summary_of(name, counts));
  return all;
}

}  // namespace sandfork
