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
  /// These are for a command.
  std::string out{};
  std::string err{};
  /// It ran out of time or of memory.
  bool is_exhausted = false;
};

/// Where the commands of checks run, and the variables that they get.
struct Grader {
  const Sandbox* sandbox = nullptr;
  Env env{};
};

/// What a check can look at. The two functions throw if they cannot serve.
struct Evidence {
  const Attempt* attempt = nullptr;
  /// Made when it is first needed, with the hidden tests in it.
  std::function<const Grader&()> grader{};
  std::function<Judgement(const std::string& question)> judge{};
  std::stop_token stop{};
};

struct Check {
  static Check read(const environments::Setting& table);

  /// Its fault is its result, unless it is cancelled. If its command hangs or cannot be started,
  /// `breakdown` also gets what blame.hpp needs to tell whose fault that is.
  CheckResult make(const Evidence& evidence, std::exception_ptr* breakdown = nullptr) const;

  std::string label{};
  std::function<Judgement(const Evidence&)> find{};
  double passes_at = 1;
  std::optional<double> weight{};
  /// For a judge.
  std::string question{};
  bool needs_sandbox = false;
  /// Of tools, skills or usage. Without them, a check for the absence of one would always pass.
  bool needs_reports = false;
  bool needs_cost = false;

  // What it names, so that a misspelling can be found before any attempt.
  std::string command{};
  /// Its command is expected to be missing, or not to be executable.
  bool expects_no_program = false;
  std::vector<std::string> changed_files{};
  std::vector<std::string> unchanged_files{};
  std::vector<std::string> tools{};
};

/// A pattern of `file_changed` or `file_unchanged`, from the workspace. Fails with `invalid_input`
/// if no change could match it.
std::string pattern_in(const std::filesystem::path& workspace, const std::string& given);

}  // namespace sandfork::evals
