#include "evals/grading/grading_sandbox.hpp"

#include <algorithm>

#include "agents/core/program_output.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/attempt/copy_agent_paths.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/eval_folders.hpp"
#include "evals/grading/runner_guard.hpp"

namespace sandfork::evals {
namespace {

using environments::Setting;

Sandbox open_untouched(const StartPoint& start, const std::stop_token& stop) {
  std::optional<Sandbox> sandbox = start.open({stop});
  if (!sandbox) fail(ErrorCode::unsupported, "the agent has no sandbox to grade");
  return std::move(*sandbox);
}

void run_setup(const Sandbox& sandbox, const GradingRules& rules, const std::stop_token& stop) {
  std::optional<NetworkPolicy> usual;
  if (!rules.setup_allow.empty()) {
    NetworkPolicy wider = usual.emplace(sandbox.info().network);
    wider.allow.insert(wider.allow.end(), rules.setup_allow.begin(), rules.setup_allow.end());
    sandbox.network().set_policy(wider);
  }
  const RunResult result = sandbox.run(rules.setup, {.timeout = rules.setup_timeout, .stop = stop});
  const std::string output = result.out + result.err;
  const auto run_again = [&](const Env& env) {
    const RunResult again =
        sandbox.run(rules.setup, {.env = env, .timeout = rules.setup_timeout, .stop = stop});
    return again.out + again.err;
  };
  const std::string outage = result.ok() ? "" : find_outage(sandbox, output, run_again);
  if (usual) sandbox.network().set_policy(*usual);
  if (result.ok()) return;
  const std::string failure =
      "the set-up for grading, " + quote(rules.setup) + ", " +
      (result.timed_out ? "took over " + format_duration(rules.setup_timeout)
                        : agents::describe_exit(result));
  if (!outage.empty()) throw SetupOutage(failure + " after a failed download: " + outage, output);
  const std::string words = agents::output_tail(output);
  throw environments::StepFailure(failure + (words.empty() ? "" : ": " + words), output);
}

}  // namespace

void validate_carried_path(const std::string& path) {
  validate_path(path);
  if (!path.starts_with('/') && !path.starts_with("~/") && path != "~")
    fail_input(quote(path) +
               " must start with / or ~/; all of the workspace is carried over anyway");
  if (path.find('*') != std::string::npos)
    fail_input(quote(path) + " must be a file or a folder, not a pattern");
}

GradingRules GradingRules::read(const Setting& table, fs::path tests) {
  table.allow_only({"carry", "setup", "setup_timeout", "setup_allow"});
  GradingRules rules{.tests = std::move(tests),
                     .carry = table["carry"].text_or_texts(),
                     .setup = table["setup"].text_or_empty(),
                     .setup_allow = table["setup_allow"].texts()};
  for (const std::string& path : rules.carry)
    table["carry"].checking([&] { validate_carried_path(path); });
  if (table["setup"] && trimmed(rules.setup).empty()) table["setup"].refuse("it is empty");
  for (const char* key : {"setup_timeout", "setup_allow"}) {
    if (table[key] && !table["setup"]) table[key].refuse("it goes with `setup`");
  }
  if (table["setup_timeout"]) rules.setup_timeout = table["setup_timeout"].duration();
  if (const Setting hosts = table["setup_allow"])
    hosts.checking([&] { validate_policy({.allow = rules.setup_allow}); });
  return rules;
}

bool is_within_any(const std::vector<std::string>& folders, const fs::path& path) {
  return std::ranges::any_of(folders,
                             [&](const fs::path& folder) { return is_within(path, folder); });
}

std::vector<std::string> carried_paths(const GradingRules& rules, const StartPoint& start,
                                       const std::string& workspace, const std::stop_token& stop) {
  std::vector<std::string> given = rules.carry;
  given.push_back(workspace);
  std::string home;
  for (std::string& path : given) {
    if (path.starts_with('~') && home.empty())
      home = open_untouched(start, stop).run(R"(printf %s "${HOME:-/}")", {.stop = stop}).out;
    if (path.starts_with('~')) path.replace(0, 1, home);
    const fs::path normal = fs::path(path).lexically_normal();
    path = normal.has_filename() ? normal : normal.parent_path();
  }
  std::ranges::sort(given);
  std::vector<std::string> paths;
  for (std::string& path : given) {
    if (!is_within_any(paths, path)) paths.push_back(std::move(path));
  }
  return paths;
}

Sandbox copy_for_grading(const StartPoint& start, const Attempt& attempt,
                         const Sandbox* agents_sandbox, const std::vector<std::string>& paths,
                         const std::stop_token& stop) {
  const std::string snapshot = attempt.turns.empty() ? "" : attempt.turns.back().snapshot;
  const bool is_whole = is_within_any(paths, kWholeMachine);
  if (snapshot.empty() && (is_whole || agents_sandbox == nullptr))
    fail(ErrorCode::unsupported, "the agent's last turn has no snapshot to grade");
  if (snapshot.empty()) {
    Sandbox sandbox = open_untouched(start, stop);
    copy_paths(*agents_sandbox, sandbox, paths, stop);
    return sandbox;
  }
  const CreateOptions options =
      copy_of(is_whole ? snapshot : start.snapshot, start.environment, stop);
  return is_whole ? create_sandbox(options) : create_with_paths(options, snapshot, paths);
}

Env set_up_grading(const Sandbox& sandbox, const GradingRules& rules, const Attempt& attempt,
                   const std::stop_token& stop) {
  replace_folder(sandbox, "/tests", rules.tests);
  // No check or diff sees these folders, and Python would run a forged file in place of its source.
  sandbox.run(
      "find . -name .git -prune -o -name node_modules -prune -o -name __pycache__ -prune -exec rm "
      "-rf {} +",
      {.user = "0", .timeout = std::chrono::minutes(1), .stop = stop});
  if (!rules.setup.empty()) run_setup(sandbox, rules, stop);
  return guard_test_runners(sandbox, attempt.workspace, attempt.changes);
}

GradingSandbox open_with_tests(const GradingRules& rules, const StartPoint& start,
                               const Attempt& attempt, const Sandbox* agents_sandbox,
                               const std::stop_token& stop) {
  Sandbox sandbox = copy_for_grading(start, attempt, agents_sandbox,
                                     carried_paths(rules, start, attempt.workspace, stop), stop);
  Env env = set_up_grading(sandbox, rules, attempt, stop);
  return {std::move(sandbox), std::move(env)};
}

}  // namespace sandfork::evals
