#include "evals/runner/recorded_turn.hpp"

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/results/run_folder.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

/// Returns the attempt that has this snapshot, and the index of its turn.
std::optional<std::pair<Attempt, std::size_t>> find_attempt(const Runs& runs,
                                                            const std::string& snapshot) {
  for (const std::string& id : runs.ids()) {
    for (const Attempt& listed : runs.read(id).attempts) {
      const auto turn = std::ranges::find(listed.turns, snapshot, &SavedTurn::snapshot);
      if (turn != listed.turns.end())
        return std::pair(runs.attempt(listed),
                         static_cast<std::size_t>(turn - listed.turns.begin()));
    }
  }
  return std::nullopt;
}

/// Adds what a later attempt did to the history that it carried on from.
void append(const Attempt& later, Attempt& history) {
  history.turns.insert(history.turns.end(), later.turns.begin(), later.turns.end());
  history.changes.insert(history.changes.end(), later.changes.begin(), later.changes.end());
  history.skills_loaded.insert(history.skills_loaded.end(), later.skills_loaded.begin(),
                               later.skills_loaded.end());
  history.ignored_patch += later.ignored_patch;
  history.ended_by = later.ended_by;
}

}  // namespace

RecordedTurn::RecordedTurn(EvalOptions options, Provider provider, const std::string& snapshot)
    : options_(std::move(options)),
      provider_(std::move(provider)),
      preparations_(options_.provider_named, 1) {
  auto found = find_attempt(Runs(options_.project), snapshot);
  if (!found)
    fail(ErrorCode::not_found,
         quote(snapshot) + " is not the snapshot of a turn in any run of this project");
  std::tie(attempt_, turn_) = std::move(*found);
  gather_history();
  if (reason_for_no_eval_.empty()) read_eval();
}

void RecordedTurn::gather_history() {
  std::vector<Attempt> chain{attempt_};
  original_last_snapshot_ = attempt_.turns.back().snapshot;
  chain.back().turns.resize(turn_ + 1);
  std::set<std::string> seen;
  while (!chain.back().continued_from.empty() && seen.insert(chain.back().continued_from).second) {
    auto source = find_attempt(Runs(options_.project), chain.back().continued_from);
    if (!source) {
      reason_for_no_eval_ = "the run that it carries on from has been removed";
      break;
    }
    original_last_snapshot_ = source->first.turns.back().snapshot;
    chain.emplace_back(std::move(source->first)).turns.resize(source->second + 1);
  }
  history_ = std::move(chain.back());
  for (auto later = chain.rbegin() + 1; later != chain.rend(); ++later) append(*later, history_);
  history_.checks.clear();
  history_.judge_usage = {};
  history_.is_regradable = false;
}

void RecordedTurn::read_eval() {
  const Json run = read_run_file(options_.project.project, history_.run);
  if (!run["experiments"].is_array()) {
    reason_for_no_eval_ = "it answers one prompt, and belongs to no eval";
  } else if (!run["defined"].texts().empty()) {
    reason_for_no_eval_ = "a program defined its experiment or its eval";
  } else {
    recall_options(run, options_);
    options_.experiments = {history_.experiment};
    options_.only = {history_.eval};
    options_.baseline.clear();
    plan_ = trying_to("read the eval that grades this work",
                      [&] { return RunPlan::read(options_, true); });
    pairing().mask().undo(history_);
  }
}

const StartPoint& RecordedTurn::start() {
  return preparations_.start_of(pairing(), history_, {options_.stop, options_.on_progress});
}

void RecordedTurn::require_gradable() {
  if (!reason_for_no_eval_.empty()) return;
  start();
  const Experiment& experiment = pairing().candidate->experiment;
  if (preparations_.digests(pairing(), {options_.stop}).contains("judge")) Judge{experiment};
}

void RecordedTurn::update_changes(const std::stop_token& stop) {
  history_.patch.clear();
  for (const SavedTurn& turn : history_.turns) history_.patch += turn.patch;
  const std::string& last = history_.turns.back().snapshot;
  if (last.empty() || !provider_.capabilities().supports(Capability::diff)) return;
  const auto changes_up_to = [&](const std::string& snapshot) {
    std::vector<Change> changes = provider_.diff(
        snapshot, {.since = start().snapshot, .within = history_.workspace, .stop = stop});
    for (Change& change : changes)
      change.path = fs::path(change.path).lexically_relative(history_.workspace);
    return changes;
  };
  // A change that the original attempt did not record was made by a `post_setup` hook.
  std::set<std::string> of_hooks;
  for (const Change& change : changes_up_to(original_last_snapshot_)) of_hooks.insert(change.path);
  for (const Change& change : history_.changes) of_hooks.erase(change.path);
  history_.changes = changes_up_to(last);
  std::erase_if(history_.changes, [&](const Change& change) {
    return change.type == FileType::directory || is_left_out_of_diffs(change.path) ||
           of_hooks.contains(change.path);
  });
}

void RecordedTurn::grade_continuation(Attempt& continuation, const Sandbox* sandbox,
                                      const std::stop_token& stop) {
  if (!reason_for_no_eval_.empty()) {
    // A continuation of a single prompt passes if its turn completes, as that prompt did.
    if (history_.eval == kPromptEval || continuation.verdict != Verdict::passed) return;
    continuation.verdict = Verdict::ungraded;
    continuation.reason = reason_for_no_eval_;
    return;
  }
  append(continuation, history_);
  history_.run = continuation.run;
  history_.reason.clear();
  update_changes(stop);
  grade_attempt(*pairing().eval, *pairing().candidate, start(), history_,
                {.sandbox = sandbox, .stop = stop});
  continuation.verdict = history_.verdict;
  continuation.reason = history_.reason;
  continuation.checks = history_.checks;
  continuation.score = history_.score;
  continuation.flags = history_.flags;
  continuation.setup_output = history_.setup_output;
  continuation.judge_usage = history_.judge_usage;
  pairing().mask().apply(continuation);
}

GradingSandbox RecordedTurn::open_for_grading() {
  if (!reason_for_no_eval_.empty())
    fail_input("this snapshot has no tests to open: " + reason_for_no_eval_);
  update_changes(options_.stop);
  return pairing().eval->open_for_grading(start(), history_, options_.stop);
}

}  // namespace sandfork::evals
