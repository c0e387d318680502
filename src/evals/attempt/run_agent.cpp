// Runs an agent on one prompt and records the attempt, for `run_agent` and `sandfork continue`.
#include <algorithm>

#include "agents/core/turn_ending.hpp"
#include "agents/install/installation.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/project.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/attempt/record_mask.hpp"

namespace sandfork {
namespace {

using namespace agents;
using namespace evals;

bool is_imported(const std::filesystem::path& project, const Attempt& attempt) {
  const auto run = read_file(AT_FDCWD, runs_folder(project) / attempt.run / kRunFile);
  return Json::parse(run.value_or(""))["imported"].is_true();
}

/// Sets the attempt's `setup` and `base`. Returns a new sandbox, if the attempt needs one.
std::optional<Sandbox> provide_agent(const Experiment& experiment,
                                     const EnvironmentOptions& settings,
                                     const RunAgentOptions& options, Attempt& attempt) {
  const TaskOptions task{options.stop,
                         RecordMask(experiment, settings).before(options.on_progress)};
  if (options.earlier != nullptr) {
    attempt.setup = options.earlier->setup;
    attempt.base = options.earlier->turns.at(options.turn).snapshot;
    attempt.continued_from = attempt.base;
    attempt.continued_attempt = folder_of({}, *options.earlier).lexically_relative(runs_folder({}));
    attempt.limits = options.earlier->limits;
  } else if (options.sandbox != nullptr) {
    const SandboxInfo info = options.sandbox->info();
    const bool is_as_described = layered(info.network, settings.network) == info.network &&
                                 std::ranges::includes(info.env, settings.env) &&
                                 settings.secrets.size() <= info.secrets.size();
    if (!is_as_described && options.on_progress)
      options.on_progress({Progress::Kind::notice,
                           "this sandbox keeps its own network policy, variables and secrets, "
                           "which are not those of [environment]"});
    attempt.setup = experiment.agent.install(*options.sandbox, task);
  } else if (experiment.agent.needs_sandbox()) {
    const Installation installation(Definition::of(experiment.agent), settings.provider, task);
    attempt.setup = installation.manifest();
    attempt.limits = settings.limits;
    if (!settings.provider.capabilities().supports(Capability::snapshot))
      return installation.prepare_afresh(settings, {}, task);
    attempt.base = installation.prepare(settings, {experiment.name}, task).id;
  }
  if (attempt.base.empty()) return std::nullopt;
  CreateOptions copy = copy_of(attempt.base, settings, options.stop);
  // A continuation keeps the settings of its turn's snapshot, which may come from an eval.
  if (options.earlier != nullptr) {
    copy.secrets.reset();
    if (!is_imported(settings.project, *options.earlier)) {
      copy.env = copy.host_env = {};
      copy.network.reset();
    }
  }
  return create_sandbox(copy);
}

}  // namespace

Attempt run_agent(const Experiment& experiment, const std::string& prompt,
                  const RunAgentOptions& options) {
  return run_prompt(experiment, prompt, options, {});
}

Attempt evals::run_prompt(const Experiment& experiment, const std::string& prompt,
                          const RunAgentOptions& options, const GradePrompt& grade) {
  validate_name("experiment", experiment.name);
  if (trimmed(prompt).empty()) fail_input("the prompt is empty");
  experiment.agent.check(experiment.model);
  EnvironmentOptions settings = environment(experiment.environment).options();
  // A turn's snapshot has the limits of its own attempt.
  settings.limits =
      options.earlier != nullptr ? Limits() : environments::limits_for_attempts(settings);
  Attempt attempt{.experiment = experiment.name,
                  .eval = kPromptEval,
                  .agent = experiment.agent.name(),
                  .model = experiment.model.name};
  for (const std::string& notice :
       review_provider(experiment, options.sandbox != nullptr ? options.sandbox->provider()
                                                              : settings.provider)) {
    if (options.on_progress) options.on_progress({Progress::Kind::notice, notice});
  }
  const std::optional<Sandbox> own = provide_agent(experiment, settings, options, attempt);
  RecordMask mask(experiment, settings);
  if (const Sandbox* sandbox = own ? &*own : options.sandbox) {
    const SandboxInfo info = sandbox->info();
    mask.add_host_env(info.host_env, info.env);
  }

  attempt.run = start_run(
      settings.project, {{"planned", 1},
                         {"script", path_for_run_file(settings.project, experiment.model.script)},
                         {"replay", path_for_run_file(settings.project, experiment.model.replay)}});
  attempt.started = std::chrono::system_clock::now();
  const auto answer = [&](const Event& request) {
    return options.answer ? std::optional(options.answer(request)) : std::nullopt;
  };
  const auto show = [&](Event event) {
    mask.apply(event);
    if (options.on_event) options.on_event(event);
  };
  try {
    const std::string state =
        options.earlier != nullptr ? options.earlier->turns.at(options.turn).state : "";
    AttemptRecorder recorder(experiment, own ? &*own : options.sandbox, !attempt.base.empty(),
                             {experiment.model, state, options.stop}, attempt);
    if (recorder.converse(prompt, answer, {.stop = options.stop, .on_event = show}))
      attempt.verdict = Verdict::passed;
    if (grade && !is_outside_fault(attempt.ended_by)) {
      recorder.start_over();
      recorder.sum_up_changes();
      grade(attempt, own ? &*own : options.sandbox);
    }
    recorder.finish();
  } catch (const Error& error) {
    note_fault(attempt, error.what());
  }
  attempt.duration = std::chrono::system_clock::now() - attempt.started;
  mask.apply(attempt);
  write_attempt(settings.project, attempt);
  return attempt;
}

}  // namespace sandfork
