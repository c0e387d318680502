#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include <sandfork/evals.hpp>

#include "agents/adapters/agent_table.hpp"
#include "apps/cli/foreground.hpp"
#include "apps/cli/heavy/handlers.hpp"
#include "apps/cli/heavy/summary.hpp"
#include "apps/cli/heavy/transcript.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "diff/patch_text.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/attempt/run_agent.hpp"
#include "evals/results/run_folder.hpp"
#include "evals/runner/saved_work.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kLongestPrompt = std::size_t{16} << 20U;

void apply_options(const Arguments& arguments, Experiment& experiment) {
  ModelOptions& model = experiment.model;
  model.name = arguments.find("--model").value_or(model.name);
  if (arguments.has("--script") || arguments.has("--replay"))
    model.script = model.replay = model.record = "";
  model.script = arguments.find("--script").value_or(model.script);
  model.replay = arguments.find("--replay").value_or(model.replay);
  model.record = arguments.find("--record").value_or(model.record);
  if (const auto timeout = arguments.find("--timeout"))
    experiment.timeout = parse_duration("--timeout", *timeout);
}

Experiment experiment_from(const Arguments& arguments) {
  const auto name = arguments.find("--experiment");
  if (!arguments.has("KIND") || name.has_value() == arguments.has("PROMPT"))
    fail(ErrorCode::invalid_input,
         "give a KIND or --experiment NAME, and then the PROMPT in quotes");
  const EnvironmentOptions project = current_project();
  const std::string& kind = arguments.get("KIND");
  return name ? read_experiment(*name, project, provider_named)
              : Experiment{kind, agents::agent_of_kind(kind, project.project), {}, project};
}

/// With --experiment, the one word that is given fills the first place.
std::string prompt_from(const Arguments& arguments) {
  const std::string& text = arguments.get(arguments.has("PROMPT") ? "PROMPT" : "KIND");
  return text == "-" ? read_all(STDIN_FILENO, kLongestPrompt, "the prompt") : text;
}

std::string ask_the_user(const Event& request, const std::stop_token& stop) {
  for (std::string line;;) {
    print_notice(request.name.empty() ? "your answer?" : "approve or deny?");
    wait_for(STDIN_FILENO, POLLIN, {.stop = stop});
    if (!std::getline(std::cin, line)) fail(ErrorCode::cancelled, "there was no answer");
    if (request.name.empty() || line == kApprove || line == kDeny) return line;
  }
}

void report(const Attempt& attempt, const std::filesystem::path& folder) {
  if (!attempt.patch.empty()) print("\n" + for_stdout(diff::without_binary_data(attempt.patch)));
  if (!attempt.checks.empty()) {
    print_aside(describe(attempt));
  } else if (!attempt.reason.empty()) {
    print_notice(std::string(to_string(attempt.verdict)) + ": " + attempt.reason);
  }
  print_notice(format_duration(attempt.duration) + ", " +
               describe_usage(attempt.total_usage(), attempt.scripted()) + ", " +
               std::to_string(attempt.changes.size()) + " changed; the record is in " +
               folder.native());
  if (!attempt.turns.empty() && !attempt.turns.back().snapshot.empty())
    print(attempt.turns.back().snapshot + "\n");
}

/// `earlier` is null unless the prompt carries on from that work.
int run_and_report(const Arguments& arguments, Experiment experiment, RunAgentOptions options,
                   evals::SavedWork* earlier = nullptr) {
  apply_options(arguments, experiment);
  const std::string prompt = prompt_from(arguments);
  const bool wants_json = arguments.has("--json");
  const Interruption interruption;
  ProgressLine progress;
  options.stop = interruption.token();
  options.on_progress = progress.callback();
  options.on_event = [&](const Event& event) {
    progress.clear();
    best_effort([&] { wants_json ? print_aside(describe(event)) : print(describe(event)); });
  };
  if (::isatty(STDIN_FILENO) != 0)
    options.answer = [&](const Event& request) { return ask_the_user(request, options.stop); };
  const auto grade = [&](Attempt& attempt, const Sandbox* sandbox) {
    if (earlier != nullptr) earlier->grade_continuation(attempt, sandbox, options.stop);
  };
  const Attempt attempt = evals::run_prompt(experiment, prompt, options, grade);
  progress.clear();
  wants_json ? print(evals::to_json(attempt).pretty())
             : report(attempt, evals::folder_of(experiment.environment.project, attempt));
  if (options.stop.stop_requested()) return -SIGINT;
  if (attempt.verdict == Verdict::passed || attempt.verdict == Verdict::ungraded) return 0;
  return attempt.verdict == Verdict::failed ? kFailed : kMisused;
}

int agent(const Arguments& arguments) {
  Experiment experiment = experiment_from(arguments);
  if (arguments.has("--provider") && arguments.has("--in"))
    fail(ErrorCode::invalid_input, "give --provider or --in, not both");
  if (arguments.has("--provider")) experiment.environment.provider = chosen_provider(arguments);
  std::optional<Sandbox> sandbox;
  if (const auto id = arguments.find("--in")) sandbox = connect(*id);
  return run_and_report(arguments, experiment, {.sandbox = sandbox ? &*sandbox : nullptr});
}

/// Its file, or else the agent of that kind as it comes. The snapshot has what was installed.
Experiment experiment_of(const Attempt& attempt, const EnvironmentOptions& project) {
  const bool has_file =
      std::filesystem::exists(project.project / "experiments" / (attempt.experiment + ".toml"));
  Experiment experiment = has_file
                              ? read_experiment(attempt.experiment, project, provider_named)
                              : Experiment{attempt.experiment,
                                           agents::agent_of_kind(attempt.agent, project.project),
                                           {},
                                           project};
  ModelOptions& model = experiment.model;
  model.name = attempt.model;
  const Json run = evals::read_run_file(project.project, attempt.run);
  if (run["script"].is_text() || run["replay"].is_text()) {
    model.script = evals::path_from_run_file(project.project, run["script"]);
    model.replay = evals::path_from_run_file(project.project, run["replay"]);
    model.record.clear();
  }
  return experiment;
}

evals::SavedWork saved_work_of(const std::string& given, const TaskOptions& task) {
  const Provider provider = provider_of(given);
  const auto snapshot = provider.find_snapshot(given);
  if (!snapshot) fail(ErrorCode::not_found, "there is no snapshot " + quote(given));
  return {{.project = current_project(),
           .provider_named = provider_named,
           .stop = task.stop,
           .on_progress = task.on_progress},
          provider,
          snapshot->id};
}

int carry_on(const Arguments& arguments) {
  ProgressLine progress;
  evals::SavedWork work = saved_work_of(arguments.get("SNAPSHOT"), {{}, progress.callback()});
  Experiment experiment = experiment_of(work.attempt(), current_project());
  experiment.environment.provider = provider_of(arguments.get("SNAPSHOT"));
  work.require_gradable();
  progress.clear();
  return run_and_report(arguments, experiment, {.earlier = &work.attempt(), .turn = work.turn()},
                        &work);
}

int shell_with_tests(const Arguments& arguments) {
  ProgressLine progress;
  const evals::GradingSandbox grading =
      saved_work_of(arguments.get("ID"), {{}, progress.callback()}).open_for_grading();
  progress.clear();
  if (::isatty(STDERR_FILENO) != 0)
    print_notice(
        "this is where the checks start, with the tests in /tests; it goes when the shell ends");
  return open_shell(grading.sandbox, grading.env, grading.user);
}

}  // namespace

Handlers agent_handlers() {
  return {{"agent", agent}, {"continue", carry_on}, {"shell --with-tests", shell_with_tests}};
}

}  // namespace sandfork::cli
