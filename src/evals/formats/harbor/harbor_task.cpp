// Finding Harbor's tasks, and preparing one.
#include <algorithm>
#include <map>

#include "agents/core/alarm.hpp"
#include "api/supported.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "environments/limits.hpp"
#include "environments/settings_file.hpp"
#include "environments/tree_digest.hpp"
#include "evals/core/folders.hpp"
#include "evals/formats/harbor/task_trial.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::hours kLongestWithoutTimeout{2};

class HarborTask final : public Eval {
 public:
  HarborTask(std::string name, const fs::path& folder)
      : Eval(std::move(name)), folder_(fs::canonical(folder)), task_(TaskFile::read(folder)) {
    for (TaskStep& step : task_.steps)
      step.agent.timeout = step.agent.timeout.value_or(kLongestWithoutTimeout);
  }

  void require_fit(const Experiment& experiment, bool is_for_regrading) const override {
    if (is_for_regrading) return;
    if (!experiment.agent.needs_sandbox())
      fail(ErrorCode::invalid_input, "the task " + quote(name()) +
                                         " needs a sandbox, and the agent of " +
                                         quote(experiment.name) + " has none");
    trying_to("run the task " + quote(name()), [&] { require_able(environment_for(experiment)); });
    for (const TaskStep& step : task_.steps) {
      if (Candidate{experiment}.runs_solution && !fs::exists(step.solution / "solve.sh"))
        fail(ErrorCode::invalid_input,
             "the oracle needs " + quote((step.solution / "solve.sh").native()));
    }
  }

  fs::path folder() const override { return folder_; }

  bool has_solution() const override {
    return std::ranges::all_of(
        task_.steps, [](const TaskStep& step) { return fs::exists(step.solution / "solve.sh"); });
  }

  /// Its work is marked as saved only if the agent left no process for the verifier to see.
  bool can_grade_again(const Attempt& attempt) const override { return attempt.is_regradable; }

  std::string reason_not_to_regrade() const override {
    return "a Harbor task is graded in the live sandbox";
  }

  Start prepare(const Experiment& experiment, const agents::Installation* installation,
                const TaskOptions& options) const override {
    Start start{environment_for(experiment)};
    if (task_.limits.disk && !start.environment.limits.disk && options.on_progress) {
      options.on_progress({Progress::Kind::notice, experiment.environment.provider.name() +
                                                       " sets no limit on a task's storage"});
    }
    EnvironmentOptions& environment = start.environment;
    start.image = find_image(environment, options);
    environment.image = start.image.id;
    environment.pull_policy = PullPolicy::if_not_present;
    const std::string workdir = task_.workdir.empty() ? start.image.working_dir : task_.workdir;
    const environments::Extension extension{.stages = stages(environment.provider, options),
                                            .cwd = workdir.empty() ? "/" : workdir,
                                            .user = task_.steps[0].agent.user};
    start.snapshot = installation->prepare(environment, extension, options).id;
    return start;
  }

  void attempt(const Candidate& candidate, const Start& start, Attempt& attempt,
               const TaskOptions& options) const override {
    attempt_task(task_, candidate, start, attempt, options.stop);
  }

  void grade(const Candidate& /*candidate*/, const Start& start, Attempt& attempt,
             const GradeOptions& options) const override {
    grade_task(task_, start, attempt, options);
  }

  GradingSandbox open_for_grading(const Start& start, const Attempt& attempt,
                                  const std::stop_token& stop) const override {
    return open_task_for_grading(task_, start, attempt, stop);
  }

 private:
  void adjust(EnvironmentOptions& environment) const override {
    Limits limits = task_.limits;
    // Harbor too runs a task on Docker without its limit on storage, which nearly every task has.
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

  void require_able(const EnvironmentOptions& environment) const {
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
    const agents::Alarm alarm(options.stop, task_.build_timeout);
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
    // With no Dockerfile to use them, they are the files to work on.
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

/// By name. It looks no further into a task.
std::map<std::string, fs::path> find_tasks(const fs::path& top) {
  if (!fs::is_directory(top))
    fail(ErrorCode::invalid_input, "there is no folder " + quote(top.native()));
  std::map<std::string, fs::path> found;
  const auto is_a_task = [&](const fs::path& folder) {
    if (!fs::exists(folder / "task.toml") && !fs::exists(folder / "task.yaml")) return false;
    const auto [earlier, is_new] = found.try_emplace(fs::canonical(folder).filename(), folder);
    if (!is_new)
      fail(ErrorCode::invalid_input, "the tasks " + quote(earlier->second.native()) + " and " +
                                         quote(folder.native()) + " have the same name");
    return true;
  };
  if (is_a_task(top)) return found;
  for (auto entry = fs::recursive_directory_iterator(top); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().native().starts_with('.') || is_a_task(*entry))
      entry.disable_recursion_pending();
  }
  if (found.empty())
    fail(ErrorCode::invalid_input, "there is no task.toml in or below " + quote(top.native()));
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
        fail(
            ErrorCode::invalid_input,
            printable((path / "task.yaml").native()) +
                ": sandfork does not support Terminal-Bench 1; `harbor tasks migrate` converts it");
      all.push_back(std::make_shared<HarborTask>(name, path));
    } catch (const Error& error) {
      problems.emplace_back(error.what());
    }
  }
  if (!problems.empty())
    fail(ErrorCode::invalid_input,
         join(problems, "; ") + "; to leave a task out, use --only '!NAME'");
  return all;
}

}  // namespace sandfork::evals
