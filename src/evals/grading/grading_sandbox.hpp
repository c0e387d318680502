// Creates the sandbox in which checks run: the prepared snapshot, with the agent's workspace in it.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

#include "environments/settings_file.hpp"
#include "evals/core/eval.hpp"

namespace sandfork::evals {

/// In a list of carried paths, this path means the agent's whole snapshot.
inline constexpr const char* kWholeMachine = "/";

/// An eval's `[grading]`, and its hidden tests.
struct GradingRules {
  static GradingRules read(const environments::Setting& table, std::filesystem::path tests);

  std::filesystem::path tests{};
  /// Paths outside the workspace that are taken from the agent too. Each starts with `/` or `~/`.
  std::vector<std::string> carry{};
  std::string setup{};
  std::chrono::milliseconds setup_timeout = std::chrono::minutes(10);
  /// Hosts that `setup` may reach, besides those that the environment allows.
  std::vector<std::string> setup_allow{};
};

/// Fails with `invalid_input` unless the path can be an entry of `GradingRules::carry`.
void validate_carried_path(const std::string& path);

/// Returns the absolute paths that are taken from the agent: the workspace, and `rules.carry`. If
/// they cover everything, the only path is `kWholeMachine`.
std::vector<std::string> carried_paths(const GradingRules& rules, const StartPoint& start,
                                       const std::string& workspace, const std::stop_token& stop);
/// Whether the path is one of the folders, or lies in one of them.
bool is_within_any(const std::vector<std::string>& folders, const std::filesystem::path& path);

/// Creates a sandbox that has the paths as the attempt's last turn left them, and none of the
/// agent's processes. If that turn has no snapshot, they are copied from `agents_sandbox`.
Sandbox copy_for_grading(const StartPoint& start, const Attempt& attempt,
                         const Sandbox* agents_sandbox, const std::vector<std::string>& paths,
                         const std::stop_token& stop);

/// Adds the hidden tests, runs the set-up command, and guards the test runners. Returns the
/// variables for the checks' commands. Throws a `StepFailure` if that command fails.
Env set_up_grading(const Sandbox& sandbox, const GradingRules& rules, const Attempt& attempt,
                   const std::stop_token& stop);

/// Combines `carried_paths`, `copy_for_grading` and `set_up_grading`.
GradingSandbox open_with_tests(const GradingRules& rules, const StartPoint& start,
                               const Attempt& attempt, const Sandbox* agents_sandbox,
                               const std::stop_token& stop);

/// Runs the checks up to index `last` again, in a new sandbox that has these paths from the agent.
using Recheck = std::function<std::vector<CheckResult>(const std::vector<std::string>& paths,
                                                       std::size_t last)>;

/// Sets the `outside_changes` of each gate that passes on the agent's whole snapshot. `failed` has
/// the indexes of the gates that ran a command and failed, in order. No verdict changes.
void explain_failures(const std::vector<std::size_t>& failed,
                      const std::vector<std::string>& carried, const StartPoint& start,
                      const Recheck& recheck, Attempt& attempt, const std::stop_token& stop);

}  // namespace sandfork::evals
