#include "evals/results/run_json.hpp"

#include "agents/core/event_json.hpp"
#include "api/description/eval_records.hpp"
#include "api/description/record_json.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/results/attempt_counts.hpp"
#include "evals/results/result_text.hpp"

namespace sandfork::evals {
namespace {

using description::stored_json;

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
  return stored_json(summary).with({{"notes", notes_on(summary)}});
}

}  // namespace

Json brief_json(const Attempt& attempt) {
  std::vector<std::string> snapshots;
  for (const SavedTurn& turn : attempt.turns) {
    if (!turn.snapshot.empty()) snapshots.push_back(turn.snapshot);
  }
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
                       {"earlier_verdict", stored_json(attempt.earlier_verdict)},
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
                       {"comparisons", stored_json(compare(run))}});
}

}  // namespace sandfork::evals
