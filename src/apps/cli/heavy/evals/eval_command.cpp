// The command `eval`. It turns options into a run of evals/runner, and the run into an exit status.
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "apps/cli/heavy/evals/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "evals/results/run_json.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMostAtOnce = 256;

std::optional<double> least_rate(const Arguments& arguments) {
  const auto text = arguments.find("--fail-under");
  if (!text) return std::nullopt;
  const bool is_percent = text->ends_with('%');
  const double rate =
      parse_decimal("--fail-under", text->substr(0, text->size() - (is_percent ? 1 : 0))) /
      (is_percent ? 100 : 1);
  if (rate >= 0 && rate <= 1) return rate;
  refuse_value("--fail-under", *text, "a rate such as 0.8 or 80%");
}

EvalOptions options_from(const Arguments& arguments) {
  if (arguments.has("--resume") && arguments.has("--regrade"))
    fail_input("give --resume or --regrade, not both");
  for (const char* name :
       {"EXPERIMENT", "--only", "--tasks", "--script", "--replay", "--record", "--provider"}) {
    if (arguments.has(name) && (arguments.has("--resume") || arguments.has("--regrade")))
      fail_input(std::string(name) +
                 " goes with a new run; --resume and --regrade use the earlier run's settings");
  }
  EvalOptions options{current_project(),           provider_named,
                      arguments.all("EXPERIMENT"), arguments.all("--only"),
                      arguments.text("--tasks"),   arguments.text("--baseline"),
                      arguments.text("--script"),  arguments.text("--replay"),
                      arguments.text("--record"),  arguments.text("--provider")};
  if (arguments.has("--parallel") && !arguments.has("--ray"))
    options.parallel = parse_count("--parallel", arguments.text("--parallel"), kMostAtOnce);
  return options;
}

int status_of(const Run& run, std::optional<double> least) {
  int status = 0;
  for (const ExperimentSummary& summary : summarize(run)) {
    if (summary.errored > 0) return kMisused;
    // The margin keeps rounding from putting 4 of 5 below 0.8.
    const bool falls_short =
        least ? summary.pass_rate.value_or(0) < *least - 1e-9 : summary.failed > 0;
    if (falls_short && least)
      print_notice(fmt::format("{} is below the pass rate of {:g}%", summary.name, 100 * *least));
    if (falls_short) status = kFailed;
  }
  return status;
}

Run make_run(const Arguments& arguments, const EvalOptions& options,
             MakeRayExecutor make_executor) {
  if (arguments.has("--registry") && !arguments.has("--ray"))
    fail_input("--registry goes with --ray");
  const auto executor = arguments.has("--ray") ? make_executor(arguments) : nullptr;
  if (const auto id = arguments.find("--resume"))
    return evals::resume(*id, options, executor.get());
  if (const auto id = arguments.find("--regrade")) return regrade_evals(*id, options);
  return evals::run(options, executor.get());
}

int eval(const Arguments& arguments, MakeRayExecutor make_executor) {
  EvalOptions options = options_from(arguments);
  const auto least = least_rate(arguments);
  const ResultFile junit(arguments.find("--junit"));

  const Interruption interruption;
  ProgressLine progress;
  options.stop = interruption.token();
  // Off a terminal, the running count would only repeat the line that each attempt gets.
  options.on_progress = [&, show = progress.callback(),
                         is_terminal = ::isatty(STDERR_FILENO) != 0](const Progress& news) {
    if (is_terminal || !news.is_count) show(news);
  };
  options.on_attempt = [&](const Attempt& attempt) {
    progress.clear();
    print_aside(describe(attempt));
  };
  const Run run = make_run(arguments, options, make_executor);
  progress.clear();

  const bool shows_output = arguments.has("--junit") || arguments.has("--json");
  const Run with_output = shows_output ? Runs(options.project).with_output(run) : Run();
  junit.write(junit_xml(with_output));
  arguments.has("--json") ? print(evals::to_json(with_output).pretty()) : print(describe(run));
  if (options.stop.stop_requested()) {
    if (!arguments.has("--regrade"))
      print_notice("interrupted; to carry on: sandfork eval --resume " + run.id);
    return -SIGINT;
  }
  print_notice("to see each attempt: sandfork view " + run.id);
  return status_of(run, least);
}

}  // namespace

HeavyCommands eval_commands(MakeRayExecutor make_executor) {
  using enum Parameter::Count;
  const Parameters parameters{
      positional("EXPERIMENT",
                 "A name in experiments/, or oracle or nop (default: all in experiments/)", any),
      {"--only", "GLOB", "Run only the evals that match; a leading ! excludes them instead", any},
      {"--tasks", "DIR", "Run the Harbor tasks in this folder instead of evals/"},
      provider_option("Where sandboxes run, overriding the project's files"),
      {"--parallel", "N", "How many attempts run at once (default: 4, or the cluster's CPUs)"},
      {"--ray", "ADDRESS", "Run the attempts on this Ray cluster: HOST:PORT, or auto"},
      {"--registry", "REPOSITORY", "Where --ray keeps snapshots (default: $SANDFORK_REGISTRY)"},
      {"--resume", "RUN", "Run the attempts of this run that are missing or errored"},
      {"--regrade", "RUN", "Run the checks again on this run's snapshots, without the agent"},
      {"--baseline", "EXPERIMENT", "Compare the other experiments with this one"},
      {"--fail-under", "RATE", "Fail only if a pass rate is below this, such as 0.8 or 80%"},
      {"--junit", "FILE", "Write the results to this file as JUnit XML"}};
  HeavyCommands all{{"eval", with_model_parameters(parameters),
                     [=](const Arguments& arguments) { return eval(arguments, make_executor); }}};
  for (const auto group : {agent_commands, runs_commands})
    std::ranges::move(group(), std::back_inserter(all));
  return all;
}

}  // namespace sandfork::cli
