#include "evals/results/run_json.hpp"

#include "agents/core/event_json.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/results/attempt_counts.hpp"
#include "evals/results/result_text.hpp"

namespace sandfork::evals {
namespace {

Json interval_json(const std::optional<Interval>& interval) {
  return interval ? Json::array({(*interval)[0], (*interval)[1]}) : Json();
}

Json counts_json(const std::map<std::string, std::size_t>& counts) {
  return Json::object({counts.begin(), counts.end()});
}

Json check_json(const CheckResult& check) {
  return to_json(check).with({{"stdout", or_null(check.out)}, {"stderr", or_null(check.err)}});
}

Json attempt_json(const Attempt& attempt) {
  const auto stderr_of = [](const SavedTurn& turn) { return Json(turn.err); };
  return brief_json(attempt).with({{"reason", or_null(attempt.reason)},
                                   {"checks", array_of(attempt.checks, check_json)},
                                   {"flags", attempt.flags},
                                   {"retried", attempt.retried},
                                   {"limits", to_json(attempt.limits)},
                                   {"setup_output", or_null(attempt.setup_output)},
                                   {"agent_stderr", array_of(attempt.turns, stderr_of)},
                                   {"left_out_of_patch", or_null(attempt.left_out_of_patch)}});
}

Json summary_json(const ExperimentSummary& summary) {
  return Json::object({{"name", summary.name},
                       {"passed", summary.passed},
                       {"failed", summary.failed},
                       {"errored", summary.errored},
                       {"skipped", summary.skipped},
                       {"pass_rate", summary.pass_rate},
                       {"ci95", interval_json(summary.interval)},
                       {"k", summary.k},
                       {"pass_at_k", summary.pass_at_k},
                       {"mean_score", summary.mean_score},
                       {"mean_duration_ms", to_json(summary.mean_duration)},
                       {"usage", to_json(summary.usage)},
                       {"skills_loaded", counts_json(summary.skills_loaded)},
                       {"scripted", summary.scripted},
                       {"clustered_ci95", interval_json(summary.clustered_interval)},
                       {"evals", summary.evals},
                       {"early_exit", summary.early_exit},
                       {"counted", summary.counted},
                       {"counted_passed", summary.counted_passed},
                       {"ungraded", summary.ungraded},
                       {"missing", summary.missing},
                       {"left_out", summary.left_out},
                       {"pass_rate_range", interval_json(summary.pass_rate_range)},
                       {"endings", counts_json(summary.endings)},
                       {"flagged_passes", summary.flagged_passes},
                       {"retried", summary.retried},
                       {"changed_verdicts", summary.changed_verdicts},
                       {"notes", notes_on(summary)}});
}

Json difference_json(const EvalDifference& each) {
  return Json::object({{"eval", each.eval},
                       {"passed", each.passed},
                       {"counted", each.counted},
                       {"baseline_passed", each.baseline_passed},
                       {"baseline_counted", each.baseline_counted},
                       {"difference", each.difference}});
}

Json comparison_json(const Comparison& result) {
  return Json::object({{"experiment", result.experiment},
                       {"baseline", result.baseline},
                       {"pairs", result.pairs},
                       {"wins", result.wins},
                       {"losses", result.losses},
                       {"difference", result.difference},
                       {"ci95", interval_json(result.interval)},
                       {"clear", result.is_clear},
                       {"conclusion", result.conclusion},
                       {"clustered_ci95", interval_json(result.clustered_interval)},
                       {"clustered_clear", result.is_clear_clustered},
                       {"clustered_conclusion", result.clustered_conclusion},
                       {"evals", result.evals},
                       {"differing_evals", array_of(result.differing_evals, difference_json)},
                       {"left_out", result.left_out},
                       {"difference_range", interval_json(result.difference_range)},
                       {"could_be_overturned", result.could_be_overturned}});
}

}  // namespace

Json brief_json(const Attempt& attempt) {
  std::vector<std::string> snapshots;
  for (const SavedTurn& turn : attempt.turns) {
    if (!turn.snapshot.empty()) snapshots.push_back(turn.snapshot);
  }
  const auto& earlier = attempt.earlier_verdict;
  return Json::object({{"experiment", attempt.experiment},
                       {"eval", attempt.eval},
                       {"attempt", attempt.number},
                       {"verdict", to_string(outcome_of(attempt))},
                       {"score", attempt.score},
                       {"snapshots", snapshots},
                       {"agent", attempt.agent},
                       {"model", or_null(attempt.model)},
                       {"scripted", attempt.scripted()},
                       {"duration_ms", to_json(attempt.duration)},
                       {"usage", to_json(attempt.usage())},
                       {"total_usage", to_json(attempt.total_usage())},
                       {"skills_loaded", attempt.skills_loaded},
                       {"ended_by", to_json(attempt.ended_by)},
                       {"earlier_verdict", earlier ? Json(to_string(*earlier)) : Json()},
                       {"continued_from", or_null(attempt.continued_from)},
                       {"continued_attempt", or_null(attempt.continued_attempt)}});
}

Json to_json(const Run& run) {
  return overview_json(run).with({{"attempts", array_of(run.attempts, attempt_json)}});
}

Json overview_json(const Run& run) {
  return Json::object({{"run", run.id},
                       {"started_ms", to_json(run.started)},
                       {"planned", run.planned},
                       {"missing", missing_from(run)},
                       {"baseline", or_null(run.baseline)},
                       {"experiments", array_of(summarize(run), summary_json)},
                       {"comparisons", array_of(compare(run), comparison_json)}});
}

}  // namespace sandfork::evals
