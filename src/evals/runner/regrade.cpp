// `--regrade`: grades the saved work of a run with the current checks, and records a new run.
#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/results/run_folder.hpp"
#include "evals/runner/job_pool.hpp"
#include "evals/runner/pending_jobs.hpp"

namespace sandfork {
namespace {

namespace fs = std::filesystem;
using namespace evals;

/// Returns "" if the pairing's attempts can be graded again.
std::string reason_not_to_regrade(const RunPlan::Pairing* pairing) {
  const std::string reason = pairing == nullptr ? "the experiment no longer has this eval"
                                                : pairing->eval->reason_not_to_regrade();
  return reason.empty() ? "" : "regrading is unavailable: " + reason;
}

/// Handles an attempt that cannot be graded again. If its checks have changed, its verdict is
/// withdrawn, or the old verdict would look like the result of the new checks.
void keep_or_withdraw(const std::string& reason, const std::vector<std::string>& edits,
                      Attempt& attempt) {
  const bool is_outdated =
      std::ranges::any_of(edits, is_grading_part) || (attempt.digests.empty() && !edits.empty());
  if (!is_outdated || attempt.checks.empty()) return;
  attempt.verdict = Verdict::errored;
  attempt.reason = "its checks have changed, and " + reason;
  attempt.checks.clear();
  attempt.score.reset();
}

void regrade_attempt(const RunPlan::Pairing* pairing, Preparations& preparations, Attempt& attempt,
                     const TaskOptions& task) {
  attempt.earlier_verdict = attempt.verdict;
  const std::string reason = reason_not_to_regrade(pairing);
  if (pairing == nullptr) {
    attempt.verdict = Verdict::skipped;
    attempt.reason = reason;
    attempt.checks.clear();
    attempt.score.reset();
    return;
  }
  const evals::RecordMask mask = pairing->mask();
  mask.undo(attempt);
  const ScopeGuard mask_again([&] { mask.apply(attempt); });
  try {
    const Digests& digests = preparations.digests(*pairing, task);
    if (!reason.empty() || !attempt.is_regradable) {
      keep_or_withdraw(reason.empty() ? "its work was not saved for grading" : reason,
                       edited_parts(attempt, *pairing->eval, digests), attempt);
      return;
    }
    attempt.reason.clear();
    const StartPoint& start = preparations.start_of(*pairing, attempt, task);
    adopt_grading(digests, attempt);
    grade_attempt(*pairing->eval, *pairing->candidate, start, attempt, {.stop = task.stop});
  } catch (const std::exception& error) {
    note_outside_fault(attempt, error);
  }
}

}  // namespace

Run regrade_evals(const std::string& run, EvalOptions options) {
  const Runs runs(options.project);
  const fs::path& project = options.project.project;
  const Run source = runs.read(run);
  const Lock source_held = hold_run(project, source.id);
  const Json record = read_run_file(project, source.id);
  recall_options(record, options);
  const RunPlan plan = RunPlan::read(options, true);

  JobPool pool(options);
  std::set<std::string> obstacles;
  bool has_any = false;
  for (const Attempt& attempt : source.attempts) {
    const std::string reason = reason_not_to_regrade(plan.find(attempt));
    has_any = has_any || reason.empty();
    if (!reason.empty()) obstacles.insert(printable(attempt.eval) + ": " + reason);
  }
  if (!has_any)
    fail_input(obstacles.empty() ? "the run " + source.id + " has no attempt" : *obstacles.begin());
  for (const std::string& obstacle : obstacles) pool.tell({Progress::Kind::notice, obstacle});

  Preparations preparations(options.provider_named, options.parallel);
  for (const Attempt& attempt : source.attempts) {
    const RunPlan::Pairing* pairing = plan.find(attempt);
    if (attempt.is_regradable && reason_not_to_regrade(pairing).empty())
      preparations.find_mistakes(*pairing, &attempt, pool.task_for(attempt.eval, options.stop));
  }

  auto members = plan.describe(options);
  members.insert(members.end(), {{"planned", source.planned},
                                 {"plan", record["plan"]},
                                 {"regraded_from", source.id},
                                 {"project", record["project"]}});
  const std::string id = evals::start_run(project, members);
  const Lock held = hold_run(project, id);
  const auto regrade_one = [&](std::size_t index, const std::stop_token& stop) {
    const Attempt& listed = source.attempts[index];
    Attempt attempt = runs.attempt(listed);
    attempt.run = id;
    const RunPlan::Pairing* pairing = plan.find(listed);
    regrade_attempt(pairing, preparations, attempt, pool.task_for(attempt.eval, stop));
    if (stop.stop_requested()) return;
    evals::copy_attempt(evals::folder_of(project, listed), project, attempt,
                        pairing != nullptr ? pairing->mask() : evals::RecordMask());
    pool.report(attempt);
  };
  pool.run(source.attempts.size(), "attempts done", regrade_one);
  return runs.read(id);
}

}  // namespace sandfork
