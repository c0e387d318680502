// Implements `Eval` for Harbor tasks: finds them, prepares them, and attempts them as Harbor would.
#include <algorithm>
#include <map>
#include <ranges>

#include "agents/core/stop_timer.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/capability_checks.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"
#include "environments/project.hpp"
#include "environments/settings_file.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/eval.hpp"
#include "evals/core/eval_folders.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/core/verdict.hpp"
#include "evals/formats/harbor/task_file.hpp"
#include "evals/formats/harbor/task_sandbox.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::hours kLongestWithoutTimeout{2};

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
    // The score stays 0 if the agent's files turn out to have broken the verifier.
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

  /// Sets the verdict and the score from the steps so far.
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

/// Returns the latest step whose instruction the agent was given.
const TaskStep& last_step_of(const TaskFile& task, const Attempt& attempt) {
  for (const Turn& turn : std::views::reverse(attempt.turns)) {
    if (turn.events.empty()) continue;
    const auto step = std::ranges::find(task.steps, turn.events[0].text, &TaskStep::instruction);
    if (step != task.steps.end()) return *step;
  }
  return task.steps.back();
}

Sandbox copy_of_last_turn(const StartPoint& start, const Attempt& attempt,
                          const std::stop_token& stop) {
  return copy_for_grading(start, attempt, nullptr, {kWholeMachine}, stop);
}

/// Whether the last snapshot holds all that the verifier could see.
bool is_all_in_files(const Sandbox& sandbox, const Attempt& attempt) {
  return !attempt.turns.back().snapshot.empty() &&
         std::ranges::all_of(sandbox.processes().list(), [](const ProcessInfo& process) {
           return process.exit && !process.left_children;
         });
}

class HarborTask final : public Eval {
 public:
  HarborTask(std::string name, const fs::path& folder)
      : Eval(std::move(name)), folder_(fs::canonical(folder)), task_(TaskFile::read(folder)) {
    for (TaskStep& step : task_.steps)
      step.agent.timeout = step.agent.timeout.value_or(kLongestWithoutTimeout);
  }

  void require_compatible(const Experiment& experiment, bool is_for_regrading) const override {
    if (is_for_regrading) return;
    if (!experiment.agent.needs_sandbox())
      fail_input("the task " + quote(name()) + " needs a sandbox, and the agent of " +
                 quote(experiment.name) + " has none");
    trying_to("run the task " + quote(name()),
              [&] { require_capabilities(environment_for(experiment)); });
    for (const TaskStep& step : task_.steps) {
      if (Candidate{experiment}.runs_solution && !fs::exists(step.solution / "solve.sh"))
        fail_input("the oracle needs " + quote((step.solution / "solve.sh").native()));
    }
  }

  fs::path folder() const override { return folder_; }

  bool has_solution() const override {
    return std::ranges::all_of(
        task_.steps, [](const TaskStep& step) { return fs::exists(step.solution / "solve.sh"); });
  }

  /// An attempt is marked regradable only if the agent left no process for the verifier to see.
  bool can_grade_again(const Attempt& attempt) const override { return attempt.is_regradable; }

  std::string reason_not_to_regrade() const override {
    return "a Harbor task is graded in the live sandbox";
  }

  StartPoint prepare(const Experiment& experiment, const agents::Installation* installation,
                     const TaskOptions& options) const override {
    StartPoint start{environment_for(experiment)};
    if (task_.limits.disk && !start.environment.limits.disk && options.on_progress) {
      options.on_progress({Progress::Kind::notice, experiment.environment.provider.name() +
                                                       " sets no limit on a task's storage"});
    }
    EnvironmentOptions& environment = start.environment;
    start.image = find_image(environment, options);
    environment.image = start.image.id;
    environment.pull_policy = PullPolicy::if_not_present;
    const std::string workdir = task_.workdir.empty() ? start.image.working_dir : task_.workdir;
    const environments::TemplateExtension extension{.stages = stages(environment.provider, options),
                                                    .cwd = workdir.empty() ? "/" : workdir,
                                                    .user = task_.steps[0].agent.user};
    start.snapshot = installation->prepare(environment, extension, options).id;
    return start;
  }

  void attempt(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
               const TaskOptions& options) const override {
    const std::stop_token& stop = options.stop;
    const Experiment& experiment = candidate.experiment;
    CreateOptions copy_options = copy_of(start.snapshot, start.environment, stop);
    add_default_env(copy_options, task_.env, task_.host_env);
    copy_options.network = task_.network;
    const Sandbox sandbox = create_sandbox(copy_options);
    TaskSandbox live(task_, start.image, sandbox, stop);
    live.start();
    Verification verification(task_, attempt);
    std::optional<AttemptRecorder> recorder;
    for (const TaskStep& step : task_.steps) {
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
      attempt.is_regradable = task_.steps.size() == 1 && is_all_in_files(sandbox, attempt);

      // A sandbox that is out of disk has no process left, and the verifier could write no reward.
      std::optional<Sandbox> copy;
      if (!has_finished && attempt.ended_by == Ending::disk)
        copy = copy_of_last_turn(start, attempt, stop);
      std::optional<TaskSandbox> in_copy;
      if (copy) in_copy.emplace(task_, start.image, *copy, stop).start();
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

  void grade(const Candidate& /*candidate*/, const StartPoint& start, Attempt& attempt,
             const GradeOptions& options) const override {
    std::optional<Sandbox> copy;
    const Sandbox& sandbox = options.sandbox != nullptr
                                 ? *options.sandbox
                                 : copy.emplace(copy_of_last_turn(start, attempt, options.stop));
    TaskSandbox task_sandbox(task_, start.image, sandbox, options.stop);
    task_sandbox.start();
    Verification verification(task_, attempt);
    verification.verify(last_step_of(task_, attempt), task_sandbox, sandbox);
    verification.require_downloads();
  }

  GradingSandbox open_for_grading(const StartPoint& start, const Attempt& attempt,
                                  const std::stop_token& stop) const override {
    const TaskStep& step = last_step_of(task_, attempt);
    Sandbox sandbox = copy_of_last_turn(start, attempt, stop);
    TaskSandbox(task_, start.image, sandbox, stop).prepare_verifier(step);
    const std::string user = step.verifier.user.empty() ? start.image.user : step.verifier.user;
    return {std::move(sandbox), step.verifier.env, user};
  }

 private:
  void adjust(EnvironmentOptions& environment) const override {
    Limits limits = task_.limits;
    // Nearly every task limits storage. Harbor also ignores that limit where it cannot be set.
    if (!environment.provider.capabilities().supports(Capability::disk_limit)) limits.disk.reset();
    environment.limits = environments::with_defaults(limits, environment.limits);
    environment.project.clear();
    environment.prepare.clear();
    environment.network = task_.network;
    // The task's own variables win. Each attempt gets them, and the template does not.
    for (const auto& [name, value] : task_.env) {
      environment.env.erase(name);
      environment.host_env.erase(name);
    }
  }

  std::vector<std::string> own_variables() const override { return task_.variables; }

  Digests own_digests(const Experiment& experiment, const TaskOptions& options) const override {
    const auto of_folder = [&](const char* name) {
      return digest_of_all({digest_of_folder(folder_ / name, provider_for(experiment), options)});
    };
    const auto file = environments::Setting::read_existing(folder_ / "task.toml");
    const auto of_table = [&](const char* key) { return file[key] ? file[key].json() : ""; };
    std::vector<std::string> instructions;
    instructions.reserve(task_.steps.size());
    for (const TaskStep& step : task_.steps) instructions.push_back(step.instruction);
    Digests all{{"prompts", digest_of_all(instructions)},
                {"environment", digest_of_all({of_table("environment"), of_table("agent"),
                                               of_folder("environment")})},
                {"steps", digest_of_all({of_table("steps"), of_table("multi_step_reward_strategy"),
                                         of_folder("steps")})},
                {"checks", digest_of_all({of_table("verifier")})},
                {"tests", of_folder("tests")}};
    if (Candidate{experiment}.runs_solution) all["solution"] = of_folder("solution");
    return all;
  }

  void require_capabilities(const EnvironmentOptions& environment) const {
    const Provider& provider = environment.provider;
    if (provider.capabilities().mode(Capability::images) != CapabilityMode::full)
      fail(ErrorCode::unsupported,
           "the provider " + provider.name() + " cannot build or pull its image");
    require_supported(
        {.provider = provider, .network = task_.network, .limits = environment.limits});
    for (const TaskStep& step : task_.steps) {
      if (step.agent.network != task_.network || step.verifier.network != task_.network)
        require_capability(provider, Capability::network_change, "another network for each phase");
    }
  }

  Image find_image(const EnvironmentOptions& environment, const TaskOptions& options) const {
    const agents::StopTimer alarm(options.stop, task_.build_timeout);
    const TaskOptions limited{alarm.token(), options.on_progress};
    try {
      return task_.docker_image.empty()
                 ? environments::build_context(environment, fs::absolute(task_.context), limited)
                 : environment.provider.resolve_image(task_.docker_image, environment.pull_policy,
                                                      limited);
    } catch (const Error&) {
      if (options.stop.stop_requested() || !limited.stop.stop_requested()) throw;
      fail(ErrorCode::timeout,
           "its image was not ready within " + format_duration(task_.build_timeout));
    }
  }

  std::vector<environments::Stage> stages(const Provider& provider,
                                          const TaskOptions& options) const {
    const auto running = [](const std::vector<std::string>& argv,
                            const std::string& user) -> environments::Stage {
      return {join(argv, "\n"), [=](const Sandbox& sandbox) {
                const RunResult result = sandbox.run(argv, {.user = user});
                if (!result.ok())
                  fail(ErrorCode::step_failed,
                       "cannot set the task up: " + quote(trimmed(result.err)));
              }};
    };
    std::vector<environments::Stage> all{
        running({"/bin/sh", "-c",
                 "mkdir -p /logs/agent /logs/verifier /logs/artifacts && chmod 777 /logs/*"},
                "0")};
    // With no Dockerfile to use them, the files in environment/ are the ones to work on.
    const fs::path context = fs::absolute(task_.context);
    if (fs::exists(context) && !fs::exists(context / "Dockerfile")) {
      const std::string digest = digest_of_folder(context, provider, options);
      all.push_back({digest, [context, digest, provider](const Sandbox& sandbox) {
                       sandbox.files().upload(context, sandbox.cwd());
                       environments::require_same_tree(context, digest, provider);
                     }});
    }
    if (!task_.skills_dir.empty())
      all.push_back(running(
          {"/bin/sh", "-ec",
           R"(for to in ~/.claude/skills ~/.agents/skills; do mkdir -p "$to"; cp -R "$0/." "$to"; done)",
           task_.skills_dir},
          ""));
    return all;
  }

  fs::path folder_;
  TaskFile task_;
};

/// Returns the tasks' folders by name. It does not search inside a task.
std::map<std::string, fs::path> find_tasks(const fs::path& top) {
  if (!fs::is_directory(top)) fail_input("there is no folder " + quote(top.native()));
  std::map<std::string, fs::path> found;
  const auto is_a_task = [&](const fs::path& folder) {
    if (!fs::exists(folder / "task.toml") && !fs::exists(folder / "task.yaml")) return false;
    const auto [earlier, is_new] = found.try_emplace(fs::canonical(folder).filename(), folder);
    if (!is_new)
      fail_input("the tasks " + quote(earlier->second.native()) + " and " + quote(folder.native()) +
                 " have the same name");
    return true;
  };
  if (is_a_task(top)) return found;
  for (auto entry = fs::recursive_directory_iterator(top); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().native().starts_with('.') || is_a_task(*entry))
      entry.disable_recursion_pending();
  }
  if (found.empty()) fail_input("there is no task.toml in or below " + quote(top.native()));
  return found;
}

}  // namespace

Evals read_tasks(const fs::path& folder, const NameFilter& is_wanted) {
  Evals all;
  std::vector<std::string> problems;
  for (const auto& [name, path] : find_tasks(folder)) {
    if (!is_wanted(name)) continue;
    try {
      if (!fs::exists(path / "task.toml"))
        fail_input(
            printable((path / "task.yaml").native()) +
            ": sandfork does not support Terminal-Bench 1; `harbor tasks migrate` converts it");
      all.push_back(std::make_shared<HarborTask>(name, path));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty())
    fail_input(join(problems, "; ") + "; to leave a task out, use --only '!NAME'");
  return all;
}

}  // namespace sandfork::evals
