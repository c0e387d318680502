#include "evals/runner/pending_jobs.hpp"

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/results/run_folder.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

/// Refuses to resume with a changed agent, or one name would cover the results of two agents.
void require_same_agents(const RunPlan& plan, const Run& run, Preparations& preparations,
                         const EvalOptions& options) {
  const Json before = read_run_file(options.project.project, run.id)["agents"];
  const Json now = Json::object(plan.describe(options))["agents"];
  std::set<std::string> seen;
  for (const RunPlan::Pairing& pairing : plan.pairings) {
    const Experiment& experiment = pairing.candidate->experiment;
    // An agent whose attempts all errored may be changed, since those attempts are made again.
    const auto earlier = std::ranges::find_if(run.attempts, [&](const Attempt& each) {
      return each.experiment == experiment.name && !each.turns.empty() &&
             (each.verdict != Verdict::errored || each.is_regradable || !each.checks.empty());
    });
    if (earlier == run.attempts.end() || !seen.insert(experiment.name).second) continue;
    const auto installs_the_same = [&] {
      const auto* installation =
          preparations.installation(experiment, {options.stop, options.on_progress});
      return installation == nullptr ||
             Json::parse(installation->manifest())["fingerprint"] ==
                 Json::parse(Runs(options.project).attempt(*earlier).setup)["fingerprint"];
    };
    if (before[experiment.name] != now[experiment.name] ||
        earlier->model != experiment.model.name || !installs_the_same())
      fail_input("the experiment " + quote(experiment.name) +
                 " has another agent, model or extension than in the run " + run.id +
                 "; undo that, or start a new run");
  }
}

/// A record of format 1 has no digests, so the times of the eval's files must tell.
bool has_newer_file(const fs::path& folder, Time started) {
  std::error_code missing;
  return std::ranges::any_of(
      fs::recursive_directory_iterator(folder, missing), [&](const fs::directory_entry& entry) {
        return entry.is_regular_file() &&
               std::chrono::file_clock::to_sys(entry.last_write_time()) > started;
      });
}

/// Returns nothing if the recorded attempt needs no more work.
std::optional<RunJob::Kind> work_left(const Attempt& attempt, const Eval& eval,
                                      const Digests& now) {
  const std::vector<std::string> edits = edited_parts(attempt, eval, now);
  const bool is_errored = attempt.verdict == Verdict::errored;
  const auto is_open = [](const CheckResult& check) { return check.verdict == Verdict::errored; };
  const bool lacks_only_answers =
      std::ranges::any_of(attempt.checks, is_open) &&
      std::ranges::none_of(attempt.checks, [&](const CheckResult& check) {
        return is_open(check) && check.question.empty();
      });
  if (edits.empty() && lacks_only_answers && !eval.folder().empty()) return RunJob::Kind::judge;
  if (edits.empty() && !is_errored) return std::nullopt;
  if (std::ranges::all_of(edits, is_grading_part) && eval.can_grade_again(attempt))
    return RunJob::Kind::all_checks;
  if (is_errored) return RunJob::Kind::attempt;
  const std::string if_harmless =
      "; or, if the change bears on no result, resume with an empty `revision`";
  if (std::ranges::count(edits, "agent") > 0)
    fail_input("the agent of the experiment " + quote(attempt.experiment) +
               " has changed, and one run cannot mix both; undo that, or start a new run" +
               if_harmless);
  fail_input("the eval " + quote(eval.name()) + " has changed since the experiment " +
             quote(attempt.experiment) + " attempted it, in its " + join(edits, " and ") +
             ", and one run cannot mix both; undo that, or start a new run" +
             (edits == std::vector<std::string>{"function"} ? if_harmless : ""));
}

}  // namespace

std::vector<RunJob> find_jobs(const RunPlan& plan, const Run& run, Preparations& preparations,
                              const EvalOptions& options) {
  if (!run.attempts.empty()) require_same_agents(plan, run, preparations, options);
  std::map<std::pair<std::string, std::string>, std::map<std::size_t, const Attempt*>> recorded;
  for (const Attempt& attempt : run.attempts)
    recorded[{attempt.experiment, attempt.eval}][attempt.number] = &attempt;

  std::vector<RunJob> jobs;
  for (const RunPlan::Pairing& pairing : plan.pairings) {
    const Experiment& experiment = pairing.candidate->experiment;
    auto& attempts = recorded[{experiment.name, pairing.eval->name()}];
    for (std::size_t number = 1; number <= experiment.attempts; ++number)
      attempts.try_emplace(number, nullptr);
    for (const auto& [number, earlier] : attempts) {
      const bool is_undone = earlier == nullptr || earlier->verdict == Verdict::skipped;
      const auto kind =
          is_undone ? RunJob::Kind::attempt
                    : work_left(*earlier, *pairing.eval,
                                preparations.digests(pairing, {options.stop, options.on_progress}));
      if (kind && (kind != RunJob::Kind::attempt || number <= experiment.attempts))
        jobs.push_back({&pairing, number, *kind, earlier});
    }
  }
  // Interleave the pairings, so that a run that ends early has treated all alike.
  std::ranges::sort(jobs, {}, [](const RunJob& job) {
    return std::tie(job.number, job.pairing->eval->name(), job.pairing);
  });
  return jobs;
}

std::vector<std::string> edited_parts(const Attempt& attempt, const Eval& eval,
                                      const Digests& now) {
  if (attempt.digests.empty())
    return has_newer_file(eval.folder(), attempt.started) ? std::vector<std::string>{"files"}
                                                          : std::vector<std::string>();
  std::vector<std::string> parts;
  for (const auto& [part, digest] : now) {
    if (attempt.digests.contains(part) && attempt.digests.at(part) != digest) parts.push_back(part);
  }
  return parts;
}

void adopt_grading(const Digests& now, Attempt& attempt) {
  Digests& own = attempt.digests;
  if (own.contains("judge") && now.contains("judge") && own.at("judge") != now.at("judge"))
    std::erase_if(attempt.checks, [](const CheckResult& check) { return !check.question.empty(); });
  for (const auto& [part, digest] : now) {
    if (is_grading_part(part) || !own.contains(part)) own[part] = digest;
  }
}

}  // namespace sandfork::evals
