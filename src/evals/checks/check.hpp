// Reads an eval's `[[check]]` tables and runs the checks. check.cpp has the table of their kinds.
#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

#include "environments/settings_file.hpp"

namespace sandfork::evals {

inline constexpr double kJudgePassesAt = 0.5;

struct Judgement {
  double score = 0;
  std::string reason{};
  /// The output of a check that runs a command.
  std::string out{};
  std::string err{};
  /// Whether the command ran out of time or memory.
  bool is_exhausted = false;
};

/// Where the commands of checks run, and the variables that they get.
struct Grader {
  const Sandbox* sandbox = nullptr;
  Env env{};
};

/// What a check can look at. `grader` throws if the sandbox fails, and `judge` if the model does.
struct Evidence {
  const Attempt* attempt = nullptr;
  /// Returns the grading sandbox, which is created with the hidden tests when it is first needed.
  std::function<const Grader&()> grader{};
  std::function<Judgement(const std::string& question)> judge{};
  std::stop_token stop{};
};

struct Check {
  static Check read(const environments::Setting& table);

  /// Runs the check. Any error but a cancellation becomes its result. If its command hangs or
  /// cannot start, `breakdown` also gets the exception that fault_attribution.hpp needs.
  CheckResult make(const Evidence& evidence, std::exception_ptr* breakdown = nullptr) const;

  std::string label{};
  std::function<Judgement(const Evidence&)> find{};
  double passes_at = 1;
  std::optional<double> weight{};
  /// The question for the judge. It is empty for other kinds of check.
  std::string question{};
  bool needs_sandbox = false;
  /// Whether it needs reports of tools, skills or usage. Without them, an absence always passes.
  bool needs_reports = false;
  bool needs_cost = false;

  // The remaining fields say what the check names, so that the preflight can find a misspelling.
  std::string command{};
  /// Whether the command is expected to be missing, or not to be executable.
  bool expects_no_program = false;
  std::vector<std::string> changed_files{};
  std::vector<std::string> unchanged_files{};
  std::vector<std::string> tools{};
};

/// Returns a pattern of `file_changed` or `file_unchanged` relative to the workspace. Fails with
/// `invalid_input` if no change could match it.
std::string pattern_in(const std::filesystem::path& workspace, const std::string& given);

/// Reads a `run` check. `subject` is the value of `run`.
Check read_run_check(const environments::Setting& table, const environments::Setting& subject);

/// Says how a script such as `pytest | tail` hides a failure behind the status of its last command,
/// and how to mend that, or returns "". `pipefail` and `set -e` are no cure: not every /bin/sh has
/// the first, and both fail sound checks such as `a | grep -q b` and `a; test $? = 3`.
std::string find_hidden_status(const std::string& script);

/// Returns "" if a JUnit file shows a pass, and otherwise what is wrong. Without
/// names, at least one test must have passed, and none may have failed or errored. With names, each
/// must match at least one test, and every test that it matches must have passed.
std::string problem_in_junit(const std::string& xml, const std::vector<std::string>& must_pass);

}  // namespace sandfork::evals
