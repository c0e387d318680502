#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "apps/cli/heavy/handlers.hpp"
#include "apps/cli/heavy/result_file.hpp"
#include "apps/cli/heavy/summary.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "evals/ray/ray_delegate.hpp"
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
    fail(ErrorCode::invalid_input, "give --resume or --regrade, not both");
  for (const char* name :
       {"EXPERIMENT", "--only", "--tasks", "--script", "--replay", "--record", "--provider"}) {
    if (arguments.has(name) && (arguments.has("--resume") || arguments.has("--regrade")))
      fail(ErrorCode::invalid_input,
           std::string(name) + " goes with a new run; an earlier one has its own");
  }
  const auto text = [&](const char* name) { return arguments.find(name).value_or(""); };
  EvalOptions options{current_project(),       provider_named,   arguments.all("EXPERIMENT"),
                      arguments.all("--only"), text("--tasks"),  text("--baseline"),
                      text("--script"),        text("--replay"), text("--record"),
                      text("--provider")};
  if (arguments.has("--parallel") && !arguments.has("--ray"))
    options.parallel = parse_count("--parallel", text("--parallel"), kMostAtOnce);
  return options;
}

/// Null without `--ray`.
std::unique_ptr<evals::Delegate> delegate_from(const Arguments& arguments) {
  const auto address = arguments.find("--ray");
  if (!address && arguments.has("--registry"))
    fail(ErrorCode::invalid_input, "--registry goes with --ray");
  if (!address) return nullptr;
  if (arguments.has("--regrade"))
    fail(ErrorCode::invalid_input,
         "--regrade runs here, and fetches the snapshots that it needs; leave out --ray");
  ray::RayOptions options{*address,
                          arguments.find("--registry")
                              .value_or(environment_variable("SANDFORK_REGISTRY").value_or(""))};
  if (options.repository.empty())
    fail(ErrorCode::invalid_input,
         "--ray needs a repository for snapshots that every node can reach: give --registry "
         "HOST/NAME, or export SANDFORK_REGISTRY");
  if (const auto count = arguments.find("--parallel"))
    options.parallel = parse_count("--parallel", *count, ray::kMostAtOnce);
  return ray::ray_delegate(options);
}

int status_of(const Run& run, std::optional<double> least) {
  int status = 0;
  for (const ExperimentSummary& summary : summarize(run)) {
    if (summary.errored > 0) return kMisused;
    // 4 of 5 is 0.8, whatever the last bit says.
    const bool falls_short =
        least ? summary.pass_rate.value_or(0) < *least - 1e-9 : summary.failed > 0;
    if (falls_short && least)
      print_notice(fmt::format("{} is below the pass rate of {:g}%", summary.name, 100 * *least));
    if (falls_short) status = kFailed;
  }
  return status;
}

Run make_run(const Arguments& arguments, const EvalOptions& options) {
  const auto delegate = delegate_from(arguments);
  if (const auto id = arguments.find("--resume"))
    return evals::resume(*id, options, delegate.get());
  if (const auto id = arguments.find("--regrade")) return regrade_evals(*id, options);
  return evals::run(options, delegate.get());
}

int eval(const Arguments& arguments) {
  EvalOptions options = options_from(arguments);
  const auto least = least_rate(arguments);
  const ResultFile junit(arguments.find("--junit"));

  const Interruption interruption;
  ProgressLine progress;
  options.stop = interruption.token();
  // In a log, the line for each attempt says as much as the count would.
  options.on_progress = [&, show = progress.callback(),
                         is_terminal = ::isatty(STDERR_FILENO) != 0](const Progress& news) {
    if (is_terminal ||
        !(news.text.ends_with(" attempts done") || news.text.ends_with(" evals prepared")))
      show(news);
  };
  options.on_attempt = [&](const Attempt& attempt) {
    progress.clear();
    print_aside(describe(attempt));
  };
  const Run run = make_run(arguments, options);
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

Handlers eval_handlers() { return {{"eval", eval}}; }

}  // namespace sandfork::cli
