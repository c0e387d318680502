// Runs an agent's conversation and fills in an `Attempt`, with a snapshot and a diff for each turn.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

#include "evals/attempt/change_recorder.hpp"

namespace sandfork::evals {

class AttemptRecorder {
 public:
  /// Answers a question from the agent, or returns nothing if there is no answer.
  using Answerer = std::function<std::optional<std::string>(const Event& request)>;

  /// `sandbox` is null for an agent that needs none. `is_untouched` says that the sandbox has just
  /// been created from a snapshot.
  AttemptRecorder(const Experiment& experiment, const Sandbox* sandbox, bool is_untouched,
                  const ConversationOptions& options, Attempt& attempt);
  AttemptRecorder(const AttemptRecorder&) = delete;
  AttemptRecorder& operator=(const AttemptRecorder&) = delete;
  ~AttemptRecorder();

  /// Sends a prompt, and answers what the agent then asks. If the turn does not complete, it sets
  /// the attempt's `ended_by`, verdict and reason, and returns false. A cancelled turn is saved.
  bool converse(const std::string& prompt, const Answerer& answer, TurnOptions options);
  /// Brings the attempt's `changes` and patches up to the latest turn. Call it before reading them.
  void sum_up_changes();
  void start_over() { conversation_.start_over(); }
  /// Sums up the changes, and runs the `pre_teardown` hooks.
  void finish();
  /// Returns "" unless some of the attempt's changes are unknown.
  const std::string& reason_for_no_diff() const;

 private:
  /// Takes the turn's time off the timeout in `options`, so that an answer does not renew it.
  const Turn& take(const std::function<Turn(const TurnOptions&)>& turn, TurnOptions& options);
  void save(Turn turn);
  bool can_snapshot() const;

  const Sandbox* sandbox_;
  Attempt* attempt_;
  Conversation conversation_;
  /// The snapshot that diffs start from. If it is empty, they start from the sandbox's origin.
  std::string base_;
  /// Unset for an agent that has no sandbox.
  std::optional<ChangeRecorder> changes_;
  /// What is left of the timeout that all turns share.
  Timeout time_left_;
};

/// Returns the options for an attempt's sandbox, with the environment's secrets and certificates.
CreateOptions copy_of(const SnapshotRef& snapshot, const EnvironmentOptions& environment,
                      const std::stop_token& stop);

/// Fails with `unsupported` if the experiment cannot run on its provider. Otherwise returns what
/// the user should know of how it runs there.
std::vector<std::string> review_provider(const Experiment& experiment, const Provider& provider);

bool is_left_out_of_diffs(const std::filesystem::path& path);

/// Makes the attempt `errored`.
void note_fault(Attempt& attempt, const std::string& fault);

/// Sets the verdict of an attempt whose agent is done. It gets the agent's sandbox, if it has one.
using GradePrompt = std::function<void(Attempt& attempt, const Sandbox* sandbox)>;

/// Implements `run_agent`. If `grade` is given, it decides the verdict.
Attempt run_prompt(const Experiment& experiment, const std::string& prompt,
                   const RunAgentOptions& options, const GradePrompt& grade);

}  // namespace sandfork::evals
