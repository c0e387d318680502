// The commands that give an agent one prompt (`agent` and `continue`), and `shell --with-tests`.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include <fmt/format.h>

#include "agents/adapters/agent_table.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/foreground.hpp"
#include "apps/cli/heavy/evals/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "diff/patch_text.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/results/run_folder.hpp"
#include "evals/runner/recorded_turn.hpp"

namespace sandfork::cli {
namespace {

/// Returns the start of a text, for the terminal. The attempt's record has the whole text.
std::string first_lines(const std::string& prefix, std::string_view text) {
  constexpr std::size_t kLines = 6;
  constexpr std::size_t kWidth = 200;
  if (trimmed(text).empty()) return "";
  const auto lines = split(trimmed(text), '\n');
  std::string shown;
  for (std::size_t i = 0; i < std::min(lines.size(), kLines); ++i)
    shown += (i == 0 ? prefix : std::string(prefix.size(), ' ')) +
             printable_lines(lines[i].substr(0, kWidth)) +
             (lines[i].size() > kWidth ? "...\n" : "\n");
  if (lines.size() > kLines)
    shown += fmt::format("{:{}}({} more lines)\n", "", prefix.size(), lines.size() - kLines);
  return shown;
}

std::string gist_of(const JsonText& input) {
  const auto json = Json::parse(input);
  for (const char* key : {"command", "file_path", "path", "pattern", "query", "url"}) {
    if (json[key].is_text()) return json[key].text();
  }
  return input;
}

std::string describe_event(const Event& event) {
  using enum Event::Type;
  switch (event.type) {
    case message:
      return event.role == Event::Role::user ? first_lines("> ", event.text)
                                             : printable_lines(event.text) + "\n";
    case thinking: return first_lines("(thinking) ", event.text);
    case operation_started: return first_lines("* ", event.name + ": " + gist_of(event.input));
    case operation_finished:
      return first_lines("    ", event.text) +
             (event.outcome == Event::Outcome::completed
                  ? ""
                  : fmt::format("    ({})\n", to_string(event.outcome)));
    case skill_loaded: return first_lines("* ", "skill.loaded: " + event.name);
    case input_requested:
      return first_lines(
          "? ", event.text + " " + gist_of(event.input) +
                    (event.options.empty() ? "" : "\n[" + join(event.options, " | ") + "]"));
    case context_injected: return first_lines("(hook) ", event.text);
    case compaction: return "(the history was shortened)\n";
    case error: return first_lines("! ", event.text);
  }
  return "";
}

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
    fail_input("give a KIND or --experiment NAME, and then the PROMPT in quotes");
  const EnvironmentOptions project = current_project();
  const std::string& kind = arguments.get("KIND");
  return name ? read_experiment(*name, project, provider_named)
              : Experiment{kind, agents::agent_of_kind(kind, project.project), {}, project};
}

/// With --experiment there is no KIND, so the parser has stored the prompt under that name.
std::string prompt_from(const Arguments& arguments) {
  constexpr std::size_t kLongestPrompt = std::size_t{16} << 20U;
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
  const TokenUsage usage = attempt.total_usage();
  print_notice(fmt::format(
      "{}, {} tokens{}{}, {} changed; the record is in {}", format_duration(attempt.duration),
      usage.total_tokens(), usage.cost_usd ? fmt::format(", ${:.4f}", *usage.cost_usd) : "",
      attempt.scripted() ? ", scripted" : "", attempt.changes.size(), folder.native()));
  if (!attempt.turns.empty() && !attempt.turns.back().snapshot.empty())
    print(attempt.turns.back().snapshot + "\n");
}

/// Runs the prompt and prints the result. `earlier` is the work that it continues, or null.
int run_and_report(const Arguments& arguments, Experiment experiment, RunAgentOptions options,
                   evals::RecordedTurn* earlier = nullptr) {
  apply_options(arguments, experiment);
  const std::string prompt = prompt_from(arguments);
  const bool wants_json = arguments.has("--json");
  const Interruption interruption;
  ProgressLine progress;
  options.stop = interruption.token();
  options.on_progress = progress.callback();
  options.on_event = [&](const Event& event) {
    progress.clear();
    succeeds([&] { (wants_json ? print_aside : print)(describe_event(event)); });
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
    fail_input("give --provider or --in, not both");
  if (arguments.has("--provider")) experiment.environment.provider = chosen_provider(arguments);
  std::optional<Sandbox> sandbox;
  if (const auto id = arguments.find("--in")) sandbox = connect(*id);
  return run_and_report(arguments, experiment, {.sandbox = sandbox ? &*sandbox : nullptr});
}

/// Returns the attempt's experiment from its file, or else its kind of agent with default settings.
/// Whatever the experiment installed is in the snapshot already.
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

evals::RecordedTurn recorded_turn_of(const std::string& given, const TaskOptions& task) {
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

int continue_from_turn(const Arguments& arguments) {
  ProgressLine progress;
  evals::RecordedTurn work = recorded_turn_of(arguments.get("SNAPSHOT"), {{}, progress.callback()});
  Experiment experiment = experiment_of(work.attempt(), current_project());
  experiment.environment.provider = provider_of(arguments.get("SNAPSHOT"));
  work.require_gradable();
  progress.clear();
  return run_and_report(arguments, experiment, {.earlier = &work.attempt(), .turn = work.turn()},
                        &work);
}

int shell_with_tests(const Arguments& arguments) {
  if (!arguments.has("--with-tests")) return shell_command(arguments);
  std::signal(SIGPIPE, SIG_IGN);
  ProgressLine progress;
  const evals::GradingSandbox grading =
      recorded_turn_of(arguments.get("ID"), {{}, progress.callback()}).open_for_grading();
  progress.clear();
  if (::isatty(STDERR_FILENO) != 0)
    print_notice(
        "this sandbox is as the checks would find it, with the tests in /tests; it is discarded "
        "when the shell ends");
  return open_shell(grading.sandbox, grading.env, grading.user);
}

}  // namespace

Parameters with_model_parameters(Parameters parameters) {
  parameters.insert(
      parameters.end(),
      {{"--script", "FILE", "Use the answers in this script instead of a real model"},
       {"--record", "FILE", "Record the model's answers in this file"},
       {"--replay", "FILE", "Use the answers in this recording instead of a real model"},
       trust_host_ca_flag(),
       json_flag()});
  return parameters;
}

HeavyCommands agent_commands() {
  using enum Parameter::Count;
  const Parameter model{"--model", "MODEL", "The model (default: the experiment's or the agent's)"};
  const Parameter timeout{"--timeout", "DURATION", "Stop the agent after this long"};
  const std::string prompt = "What the agent should do; - reads it from stdin";
  const Parameters agent_parameters{
      positional("KIND", "claude-code, codex or bub. Leave it out with --experiment", optional),
      positional("PROMPT", prompt, optional),
      {"--experiment", "NAME", "Use the agent that experiments/NAME.toml describes"},
      model,
      provider_option("Where the sandbox runs, overriding the project's files"),
      {"--in", "ID", "Work in this sandbox instead of a new one"},
      timeout};
  const Parameters continue_parameters{
      positional("SNAPSHOT", "The snapshot of a turn in one of the project's runs"),
      positional("PROMPT", prompt), model, timeout};
  return {{"agent", with_model_parameters(agent_parameters), agent},
          {"continue", with_model_parameters(continue_parameters), continue_from_turn},
          {"shell", {}, shell_with_tests}};
}

}  // namespace sandfork::cli
