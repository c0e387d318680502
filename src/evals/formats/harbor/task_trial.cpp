#include "evals/formats/harbor/task_trial.hpp"

#include <algorithm>
#include <ranges>

#include "agents/core/ending.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "evals/core/blame.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/folders.hpp"
#include "evals/core/verdict.hpp"
#include "evals/formats/harbor/rewards.hpp"
#include "evals/formats/harbor/task_sandbox.hpp"
#include "evals/grading/grading.hpp"

namespace sandfork::evals {
namespace {

/// Nobody attends a Harbor task, and an agent that asks must be able to carry on.
std::optional<std::string> answer_unattended(const Event& request) {
  if (request.is_optional) return std::nullopt;
  if (!request.name.empty()) return kDeny;
  return "Nobody is here to answer. Decide for yourself, and finish the task.";
}

/// A script with `set -e` stops at the first test that fails, and so writes no reward for a wrong
/// answer. Where the task has a solution, a control tells that from a broken verifier.
bool has_stopped_at_a_failure(const TaskStep& step, const RunResult& result, const Files& files) {
  const bool could_not_run = result.exit_code == 126 || result.exit_code == 127;
  return !result.ok() && !could_not_run && !std::filesystem::exists(step.solution / "solve.sh") &&
         !has_reward(files) && files.read("/tests/test.sh").find("reward.") != std::string::npos;
}

/// Makes the attempt's checks and verdict from the rewards of its steps.
class Verification {
 public:
  Verification(const TaskFile& task, Attempt& attempt) : task_(&task), attempt_(&attempt) {
    attempt.checks.clear();
  }

  const Rewards& verify(const TaskStep& step, TaskSandbox& task_sandbox, const Sandbox& sandbox) {
    const Files files = sandbox.files();
    const std::string prefix = step.name.empty() ? "" : step.name + ": ";
    // It stays if the agent's files turn out to have broken the verifier.
    attempt_->score = 0;
    RunResult result;
    std::string trouble;
    try {
      task_sandbox.prepare_verifier(step);
      result = task_sandbox.run_verifier(step);
      if (result.timed_out) {
        trouble = "the verifier ran out of time after " + format_duration(result.duration);
      } else if (has_stopped_at_a_failure(step, result, files)) {
        trouble = "the verifier " + agents::describe_exit(result) + " before it wrote a reward";
      }
      steps_.push_back(trouble.empty() ? read_rewards(files) : Rewards{{"reward", 0}});
    } catch (const Error& error) {
      attempt_->checks.push_back({.label = prefix + "reward",
                                  .reason = error.what(),
                                  .out = result.out,
                                  .err = result.err});
      throw;
    }
    look_for_outage(step, task_sandbox, sandbox, result.out);
    for (const auto& [key, value] : steps_.back()) {
      attempt_->checks.push_back(
          {.label = prefix + key,
           .verdict = value >= 1 ? Verdict::passed : Verdict::failed,
           .score = value,
           .weight = deciding(steps_.back()).contains(key) ? std::nullopt : std::optional(0.0),
           .reason = trouble.empty() ? "it is " + Json(value).dump() : trouble,
           // The first of a step's checks has the output.
           .out = std::exchange(result.out, {}),
           .err = std::exchange(result.err, {})});
    }
    conclude();
    if (!trouble.empty()) set_failed(trouble, *attempt_);
    if (result.timed_out) {
      require_downloads();
      throw LateFault(trouble, LateFault::Kind::hang);
    }
    return steps_.back();
  }

  /// Most verifiers install their test runner first, and give no reward if that fails.
  void require_downloads() const {
    if (attempt_->verdict == Verdict::failed && !failed_download_.empty())
      throw LateFault("the verifier could not download what it needs: " + failed_download_,
                      LateFault::Kind::download);
  }

 private:
  void look_for_outage(TaskStep step, const TaskSandbox& task_sandbox, const Sandbox& sandbox,
                       const std::string& output) {
    const auto is_full = [](const auto& reward) { return reward.second >= 1; };
    if (!failed_download_.empty() || std::ranges::all_of(deciding(steps_.back()), is_full)) return;
    failed_download_ = find_outage(sandbox, output, [&](const Env& env) {
      step.verifier.env.insert(env.begin(), env.end());
      return task_sandbox.run_verifier(step).out;
    });
  }

  /// By the steps so far.
  void conclude() const {
    Rewards total;
    const auto counted = std::span(steps_).last(task_->counts_final_step ? 1 : steps_.size());
    for (const Rewards& rewards : counted) {
      for (const auto& [key, value] : rewards) total[key] += value;
    }
    total = deciding(total);
    double sum = 0;
    attempt_->verdict = Verdict::passed;
    attempt_->reason.clear();
    for (auto& [key, value] : total) {
      sum += value /= static_cast<double>(counted.size());
      if (value < 1 && attempt_->verdict == Verdict::passed)
        set_failed(key + ": it is " + Json(value).dump(), *attempt_);
    }
    attempt_->score = sum / static_cast<double>(total.size());
  }

  const TaskFile* task_;
  Attempt* attempt_;
  std::vector<Rewards> steps_;
  std::string failed_download_;
};

/// The latest step whose instruction the agent was given.
const TaskStep& last_step_of(const TaskFile& task, const Attempt& attempt) {
  for (const Turn& turn : std::views::reverse(attempt.turns)) {
    if (turn.events.empty()) continue;
    const auto step = std::ranges::find(task.steps, turn.events[0].text, &TaskStep::instruction);
    if (step != task.steps.end()) return *step;
  }
  return task.steps.back();
}

Sandbox copy_of_last_turn(const Start& start, const Attempt& attempt, const std::stop_token& stop) {
  return copy_for_grading(start, attempt, nullptr, {kWholeMachine}, stop);
}

/// Whether the last snapshot holds all that the verifier could see.
bool is_all_in_files(const Sandbox& sandbox, const Attempt& attempt) {
  return !attempt.turns.back().snapshot.empty() &&
         std::ranges::all_of(sandbox.processes().list(), [](const ProcessInfo& process) {
           return process.exit && !process.left_children;
         });
}

}  // namespace

void attempt_task(const TaskFile& task, const Candidate& candidate, const Start& start,
                  Attempt& attempt, const std::stop_token& stop) {
  const Experiment& experiment = candidate.experiment;
  CreateOptions options = copy_of(start.snapshot, start.environment, stop);
  add_default_env(options, task.env, task.host_env);
  options.network = task.network;
  const Sandbox sandbox = create_sandbox(options);
  TaskSandbox live(task, start.image, sandbox, stop);
  live.start();
  Verification verification(task, attempt);
  std::optional<AttemptRecorder> recorder;
  for (const TaskStep& step : task.steps) {
    live.set_up(step, recorder.has_value());
    if (candidate.runs_solution) provide_solution(sandbox, step.solution);
    if (!recorder)
      recorder.emplace(experiment, &sandbox, false,
                       ConversationOptions{.model = experiment.model, .stop = stop}, attempt);
    live.use_network(step.agent.network);
    const bool has_finished =
        recorder->converse(step.instruction, answer_unattended,
                           {.timeout = step.agent.timeout,
                            .stop = stop,
                            .env = candidate.runs_solution ? step.agent.env : Env()});
    recorder->start_over();
    if (agents::is_outside_fault(attempt.ended_by)) {
      attempt.score.reset();
      break;
    }
    attempt.is_regradable = task.steps.size() == 1 && is_all_in_files(sandbox, attempt);

    // A sandbox that is out of disk has no process left, and the verifier could write no reward.
    std::optional<Sandbox> copy;
    if (!has_finished && attempt.ended_by == Ending::disk)
      copy = copy_of_last_turn(start, attempt, stop);
    std::optional<TaskSandbox> in_copy;
    if (copy) in_copy.emplace(task, start.image, *copy, stop).start();
    const Rewards& rewards =
        verification.verify(step, in_copy ? *in_copy : live, copy ? *copy : sandbox);
    const auto falls_short = [&](const auto& least) {
      return !rewards.contains(least.first) || rewards.at(least.first) < least.second;
    };
    // A control must reach the step at which the real attempt broke.
    if (!candidate.is_control && std::ranges::any_of(step.min_rewards, falls_short)) break;
  }
  if (recorder) tear_down(*recorder);
  verification.require_downloads();
}

void grade_task(const TaskFile& task, const Start& start, Attempt& attempt,
                const GradeOptions& options) {
  std::optional<Sandbox> copy;
  const Sandbox& sandbox = options.sandbox != nullptr
                               ? *options.sandbox
                               : copy.emplace(copy_of_last_turn(start, attempt, options.stop));
  TaskSandbox task_sandbox(task, start.image, sandbox, options.stop);
  task_sandbox.start();
  Verification verification(task, attempt);
  verification.verify(last_step_of(task, attempt), task_sandbox, sandbox);
  verification.require_downloads();
}

GradingSandbox open_task_for_grading(const TaskFile& task, const Start& start,
                                     const Attempt& attempt, const std::stop_token& stop) {
  const TaskStep& step = last_step_of(task, attempt);
  Sandbox sandbox = copy_of_last_turn(start, attempt, stop);
  TaskSandbox(task, start.image, sandbox, stop).prepare_verifier(step);
  const std::string user = step.verifier.user.empty() ? start.image.user : step.verifier.user;
  return {std::move(sandbox), step.verifier.env, user};
}

}  // namespace sandfork::evals
