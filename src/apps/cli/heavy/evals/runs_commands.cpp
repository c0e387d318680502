// The commands that manage finished runs (`runs ...`), and `view`, which shows a run's report.
#include <algorithm>

#include <sandfork/evals.hpp>

#include "apps/cli/env_options.hpp"
#include "apps/cli/heavy/evals/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "base/errors.hpp"
#include "base/http/server.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "evals/report/report.hpp"
#include "evals/results/attempt_counts.hpp"

namespace sandfork::cli {
namespace {

Runs current_runs() { return Runs(current_project(), provider_named); }

int list_runs(const Arguments& arguments) {
  const Runs runs = current_runs();
  Table table{
      {"ID", "STARTED", "ATTEMPTS", "PASSED", "FAILED", "ERRORED", "LEFT OUT", "EXPERIMENTS"}};
  std::vector<Json> items;
  for (const std::string& id : runs.ids()) {
    const Run run = runs.read(id);
    std::vector<std::string> names;
    for (const ExperimentSummary& summary : summarize(run)) names.push_back(summary.name);
    const auto count = [&](Verdict verdict) {
      return std::ranges::count(run.attempts, verdict, evals::outcome_of);
    };
    const auto left_out = std::ranges::count(run.attempts, false, &Attempt::is_graded) +
                          static_cast<std::ptrdiff_t>(evals::missing_from(run));
    const Json& item = items.emplace_back(Json::object({{"id", id},
                                                        {"started", format_time(run.started)},
                                                        {"planned", run.planned},
                                                        {"attempts", run.attempts.size()},
                                                        {"passed", count(Verdict::passed)},
                                                        {"failed", count(Verdict::failed)},
                                                        {"errored", count(Verdict::errored)},
                                                        {"skipped", count(Verdict::skipped)},
                                                        {"ungraded", count(Verdict::ungraded)},
                                                        {"left_out", left_out},
                                                        {"experiments", names}}));
    table.push_back({id, item["started"].text(),
                     item["attempts"].dump() + "/" + item["planned"].dump(), item["passed"].dump(),
                     item["failed"].dump(), item["errored"].dump(), item["left_out"].dump(),
                     join(names, ", ")});
  }
  print(arguments.has("--json") ? Json(items).pretty() : align(table));
  return 0;
}

int remove_runs(const Arguments& arguments) {
  const Runs runs = current_runs();
  int status = 0;
  for (const std::string& id : arguments.all("RUN")) {
    try {
      runs.remove(id);
    } catch (const Error& error) {
      print_error(error);
      // As with `rm`, a run that is gone already is not a failure.
      if (error.code() != ErrorCode::not_found) status = std::max(status, status_for(error));
    }
  }
  return status;
}

int export_run(const Arguments& arguments) {
  const Interruption interruption;
  ProgressLine progress;
  current_runs().export_to(arguments.get("RUN"), arguments.get("FILE"),
                           {interruption.token(), progress.callback()},
                           arguments.has("--with-env"));
  return 0;
}

int import_run(const Arguments& arguments) {
  const Interruption interruption;
  ProgressLine progress;
  return progress.finish(current_runs().import_from(arguments.get("FILE"),
                                                    {interruption.token(), progress.callback()}));
}

http::Response answer(const Runs& runs, const Run& run, std::string_view target) {
  constexpr std::string_view kAttempts = "/attempts/";
  const Headers headers{{"Cache-Control", "no-store"},
                        {"X-Frame-Options", "DENY"},
                        {"X-Content-Type-Options", "nosniff"}};
  const std::string_view path = target.substr(0, target.find('?'));
  if (path == "/") return {200, "text/html; charset=utf-8", evals::served_page(runs, run), headers};
  if (path.starts_with(kAttempts)) {
    if (auto attempt = evals::served_attempt(runs, run, path.substr(kAttempts.size())))
      return {200, "application/json", std::move(*attempt), headers};
  }
  return {404, "text/plain", "There is nothing here.\n"};
}

int view(const Arguments& arguments) {
  const Runs runs = current_runs();
  const std::string id = runs.read(arguments.text("RUN")).id;
  const auto read = [&] {
    Run run = runs.read(id);
    run.baseline = arguments.find("--baseline").value_or(run.baseline);
    return run;
  };
  if (const auto name = arguments.find("--baseline");
      name && std::ranges::count(read().attempts, *name, &Attempt::experiment) == 0)
    fail_input("the run " + id + " has no experiment " + quote(*name));
  if (const auto file = arguments.find("--out")) {
    const std::string page = runs.report(read());
    write_all(open_at(AT_FDCWD, *file, {O_WRONLY | O_CREAT | O_TRUNC, 0644}).get(), page, *file);
    return 0;
  }
  const Interruption interruption;
  // Each request reads the run again, so that a reload shows its progress.
  const http::LoopbackServer server([&](const http::RequestHead& head, const std::string&) {
    return answer(runs, read(), head.target);
  });
  print(server.url() + "/\n");
  print_notice("serving the run " + id + " until Ctrl-C");
  succeeds([&] { wait_for(-1, 0, {.stop = interruption.token()}); });
  return 0;
}

}  // namespace

HeavyCommands runs_commands() {
  using enum Parameter::Count;
  const std::string run = "A run's id, or the start of it";
  return {{"runs ls", {json_flag()}, list_runs},
          {"runs rm", {positional("RUN", run, at_least_one)}, remove_runs},
          {"runs export",
           {positional("RUN", run), positional("FILE", "The file to write"), with_env_flag()},
           export_run},
          {"runs import", {positional("FILE", "A file from `runs export`")}, import_run},
          {"view",
           {positional("RUN", run + " (default: the latest)", optional),
            {"--out", "FILE", "Write one HTML file instead of serving the report"},
            {"--baseline", "EXPERIMENT", "Compare the other experiments with this one"}},
           view}};
}

}  // namespace sandfork::cli
