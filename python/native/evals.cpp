// Running evals, and the runs that are saved.
#include "bind.hpp"
#include "eval_records.hpp"

namespace sandfork::python {
namespace {

using Path = std::filesystem::path;
using Text = std::string;

/// All that a project's files name share the store of its own provider.
ProviderNamed providers_beside(const Environment& project) {
  return [own = project.options().provider](const Text& name) {
    return name == own.name() ? own : make_provider(name, {.home = Internals::home_of(own)});
  };
}

template <Run (*carry_on)(const Text&, EvalOptions)>
Run in_project(const Environment& project, const Text& run, EvalOptions options) {
  options.project = project.options();
  options.provider_named = providers_beside(project);
  return carry_on(run, std::move(options));
}

Run begin_evals(const Text& /*run*/, EvalOptions options) { return run_evals(options); }

Runs runs_of(const Environment& project) {
  return Runs(project.options(), providers_beside(project));
}

std::vector<Text> run_ids(const Environment& project) { return runs_of(project).ids(); }
Run read_run(const Environment& project, const Text& run) { return runs_of(project).read(run); }
void remove_run(const Environment& project, const Text& run) { runs_of(project).remove(run); }

Attempt whole_attempt(const Environment& project, const Text& run, const Text& experiment,
                      const Text& eval, std::size_t number) {
  return runs_of(project).attempt(
      {.run = run, .experiment = experiment, .eval = eval, .number = number});
}

void export_run(const Environment& project, const Text& run, const Path& file,
                const TaskOptions& options, bool with_env) {
  runs_of(project).export_to(run, file, options, with_env);
}

Text import_run(const Environment& project, const Path& file, const TaskOptions& options) {
  return runs_of(project).import_from(file, options);
}

Text report_of(const Environment& project, const Text& run) {
  return runs_of(project).report(read_run(project, run));
}

Text junit_of(const Environment& project, const Text& run) {
  return junit_xml(runs_of(project).with_output(read_run(project, run)));
}

void bind_runs(Binder& module) {
  module.add("runs_ids", &run_ids, "project");
  module.add("runs_read", &read_run, "project", "run");
  module.add("runs_attempt", &whole_attempt, "project", "run", "experiment", "eval", "number");
  module.add("runs_remove", &remove_run, "project", "run");
  module.add("runs_export", &export_run, "project", "run", "file", "options", "with_env");
  module.add("runs_import", &import_run, "project", "file", "options");
  module.add("runs_report", &report_of, "project", "run");
  module.add("runs_junit", &junit_of, "project", "run");
}

std::shared_ptr<Sandbox> sandbox_of_trial(const Trial& trial) {
  return Internals::view_of(trial.sandbox());
}

std::optional<SavedTurn> send(Trial& trial, const Text& prompt, const Trial::Answerer& answer) {
  if (!trial.send(prompt, answer)) return std::nullopt;
  return trial.attempt().turns.back();
}

bool is_trial_stopped(const Trial& trial) { return trial.stop().stop_requested(); }

void bind_trials(Binder& module) {
  module.add_quick("trial_attempt", &Trial::attempt, "self");
  module.add_quick("trial_sandbox", &sandbox_of_trial, "self");
  module.add_quick("trial_is_stopped", &is_trial_stopped, "self");
  module.add("trial_send", &send, "self", "prompt", "answer");
  module.add("trial_start_over", &Trial::start_over, "self");
  module.add("trial_fork", &Trial::fork, "self");
  module.add("trial_check", &Trial::check, "self", "label", "score", "reason", "options");
  module.add("trial_judge", &Trial::judge, "self", "question", "options");
}

}  // namespace

void bind_evals(Binder& module) {
  module.add("run_evals", &in_project<&begin_evals>, "project", "run", "options");
  module.add("resume_evals", &in_project<&resume_evals>, "project", "resume", "options");
  module.add("regrade_evals", &in_project<&regrade_evals>, "project", "regrade", "options");
  bind_runs(module);
  bind_trials(module);
}

}  // namespace sandfork::python
