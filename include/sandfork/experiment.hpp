// An experiment, which is an agent with a model and an environment, and the record of one attempt.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/agent.hpp>

namespace sandfork {

/// The model that answers the `judge` checks.
struct JudgeOptions {
  /// A model whose name starts with `claude` is called through Anthropic's Messages API, and any
  /// other through chat completions.
  std::string model{};
  /// Default: `ANTHROPIC_API_KEY` and `ANTHROPIC_BASE_URL`, or `OPENAI_API_KEY` and
  /// `OPENAI_BASE_URL`.
  std::string api_key{};
  std::string base_url{};
  /// A script that answers in place of the model.
  std::filesystem::path script{};
  /// Default: the prices of the experiment's model.
  std::optional<Prices> prices{};
};

struct Experiment {
  /// The name follows the rules of `CreateOptions::name`.
  std::string name{};
  Agent agent;
  ModelOptions model{};
  /// The environment of the attempts. Records are kept in its `project`.
  EnvironmentOptions environment{};
  std::string description{};
  /// Patterns for the names of its evals. Default: all.
  std::vector<std::string> evals{};
  /// How many attempts are made at each eval.
  std::size_t attempts = 1;
  /// The time limit for all the turns of an attempt.
  Timeout timeout{};
  /// Skips an eval's other attempts once one has passed.
  bool early_exit = false;
  /// No attempt starts once this many US dollars are spent, or will be by those under way.
  std::optional<double> budget{};
  std::optional<JudgeOptions> judge{};
  /// How often an attempt is retried after an outage.
  std::size_t retries = 2;
  /// The names of this process's variables whose values are masked in records, beside those that
  /// the environment's `host_env` reads.
  std::vector<std::string> masked_variables{};
  /// Change this whenever the agent's command, functions or hooks change. A run is not resumed if
  /// the revision differs from the recorded one, unless either is empty.
  std::string revision{};
};

/// Reads `experiments/NAME.toml` of the project that `environment` was read from.
Experiment read_experiment(const std::string& name, const EnvironmentOptions& environment,
                           const ProviderNamed& provider_named);

enum class Verdict {
  passed,
  failed,
  errored,  ///< A fault outside the agent kept the attempt from being made or graded.
  skipped,
  ungraded,  ///< The agent finished, and its eval has no check.
};

std::string_view to_string(Verdict verdict);

struct SavedTurn : Turn {
  /// The snapshot's id and the conversation's state at the end of the turn. Not every provider
  /// gives a snapshot.
  std::string snapshot{};
  std::string state{};
  /// What the turn changed in the workspace.
  std::string patch{};
};

struct CheckResult {
  std::string label{};
  /// The verdict is `errored` if the check could not be made.
  Verdict verdict = Verdict::errored;
  /// From 0 to 1, except for a task's reward.
  double score = 0;
  /// The check's share of the attempt's score. Unset for a gate, which decides the verdict.
  std::optional<double> weight{};
  std::string reason{};
  /// What a judge was asked.
  std::string question{};
  /// For a check that runs a command: its stdout and its stderr, whether it passed or not.
  std::string out{};
  std::string err{};
  /// For a gate that fails in the grading sandbox but passes on the agent's whole snapshot: the
  /// absolute paths, changed by the agent and not carried over, that make the difference.
  std::vector<std::string> outside_changes{};
};

/// One experiment's try at one eval. It is kept in `.sandfork/runs/RUN/EXPERIMENT/EVAL/NUMBER/`.
struct Attempt {
  std::string run{};
  std::string experiment{};
  std::string eval{};
  /// Attempts are counted from 1.
  std::size_t number = 1;
  std::string agent{};
  std::string model{};
  Verdict verdict = Verdict::errored;
  /// Why the attempt did not pass.
  std::string reason{};
  Time started{};
  std::chrono::nanoseconds duration{};
  std::vector<SavedTurn> turns{};
  /// The folder that the agent worked in, and the files that it changed, with paths from there.
  std::string workspace{};
  std::vector<Change> changes{};
  /// The changes that git does not ignore, for `git apply`.
  std::string patch{};
  JsonText setup{};
  /// The snapshot that its sandbox was created from.
  std::string base{};
  /// Each skill is named at most once in each of the two lists.
  std::vector<std::string> skills_installed{};
  std::vector<std::string> skills_loaded{};
  /// Whether the agent's work is over and saved, so that the checks can be run again.
  bool is_regradable = false;
  std::vector<CheckResult> checks{};
  std::optional<double> score{};
  /// The provider on which the sandbox ran, and which has its snapshots.
  std::string provider{};
  /// What ended the agent's work early. An attempt can pass all the same.
  Ending ended_by = Ending::none;
  /// The limits of the attempt's sandbox.
  Limits limits{};
  /// What `patch` lacks, in a few sentences. Empty if it has every change.
  std::string left_out_of_patch{};
  /// The edits to ignored files that were there at the start, which `patch` lacks.
  std::string ignored_patch{};
  /// Ways in which the agent may have swayed its checks, and which sandfork cannot prevent.
  std::vector<std::string> flags{};
  /// The output of a command that failed to set up the attempt or its grading.
  std::string setup_output{};
  /// What the judge has used.
  TokenUsage judge_usage{};
  /// Why each earlier try of this attempt errored, and what those tries used together.
  std::vector<std::string> retried{};
  TokenUsage retried_usage{};
  /// Whether its experiment has `early_exit`, so that earlier verdicts decided whether it was made.
  bool early_exit = false;
  /// The verdict that it had before it was graded again.
  std::optional<Verdict> earlier_verdict{};
  /// For `sandfork continue`: the id of the snapshot of the turn that it carries on from, and that
  /// turn's attempt as `RUN/EXPERIMENT/EVAL/NUMBER`.
  std::string continued_from{};
  std::string continued_attempt{};
  /// A hash of each part of its eval, such as `turns` and `checks`, so that `--resume` notices
  /// edits.
  std::map<std::string, std::string> digests{};

  /// What was installed. Empty if the attempt did not get that far.
  const JsonText& agent_setup() const { return setup; }
  /// Returns the tokens that the agent used.
  TokenUsage usage() const;
  /// Returns `usage`, together with the usage of the judge and of earlier tries.
  TokenUsage total_usage() const;
  /// Whether it counts in a pass rate: it passed or failed, and it is an attempt at an eval.
  bool is_graded() const;
  bool scripted() const;
};

/// Reads an attempt from its folder, without the frames of its turns.
Attempt read_attempt(const std::filesystem::path& folder);

struct RunAgentOptions {
  /// The sandbox to work in. Default: a new one of the experiment's environment, which is destroyed
  /// afterwards.
  const Sandbox* sandbox = nullptr;
  /// An attempt to carry on from, in a sandbox from the snapshot of its `turn`, counted from 0.
  const Attempt* earlier = nullptr;
  std::size_t turn = 0;
  /// Answers each `input_requested` event. Without it, such a turn fails the attempt.
  std::function<std::string(const Event&)> answer{};
  std::stop_token stop{};
  OnProgress on_progress{};
  OnEvent on_event{};
};

/// Gives the agent one prompt, and records that as a run of its own. It passes if the turn
/// completes.
Attempt run_agent(const Experiment& experiment, const std::string& prompt,
                  const RunAgentOptions& options = {});

}  // namespace sandfork
