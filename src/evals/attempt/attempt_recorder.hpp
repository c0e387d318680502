#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

#include "evals/attempt/change_recorder.hpp"

namespace sandfork::evals {

/// A conversation that fills in an `Attempt`, with a snapshot and a diff after each turn.
class AttemptRecorder {
 public:
  /// Returns nothing if it has no answer.
  using Answerer = std::function<std::optional<std::string>(const Event& request)>;

  /// `sandbox` is null for an agent that needs none. `is_untouched` says that it has just been
  /// created from a snapshot.
  AttemptRecorder(const Experiment& experiment, const Sandbox* sandbox, bool is_untouched,
                  const ConversationOptions& options, Attempt& attempt);
  AttemptRecorder(const AttemptRecorder&) = delete;
  AttemptRecorder& operator=(const AttemptRecorder&) = delete;
  ~AttemptRecorder();

  /// A prompt, and the answers to what the agent then asks. Unless the turn completes, it sets the
  /// attempt's `ended_by`, verdict and reason, and returns false. When it is cancelled, it saves
  /// the turn first.
  bool converse(const std::string& prompt, const Answerer& answer, TurnOptions options);
  /// Brings the attempt's `changes` and patches up to the latest turn. Call it before they are
  /// read.
  void sum_up_changes();
  void start_over() { conversation_.start_over(); }
  /// Sums up the changes, and runs the `pre_teardown` hooks.
  void finish();
  /// Empty unless some of the attempt's changes are unknown.
  const std::string& reason_for_no_diff() const;

 private:
  /// Takes the turn's time off the timeout in `options`, so that an answer does not renew it.
  const Turn& take(const std::function<Turn(const TurnOptions&)>& turn, TurnOptions& options);
  void save(Turn turn);
  bool can_snapshot() const;

  const Sandbox* sandbox_;
  Attempt* attempt_;
  Conversation conversation_;
  /// The snapshot that diffs start from. Empty for the one that the sandbox was created from.
  std::string base_;
  /// Unset without a sandbox.
  std::optional<ChangeRecorder> changes_;
  /// Of the time for all turns.
  Timeout time_left_;
};

/// For a sandbox of an attempt, with the environment's secrets and certificates.
CreateOptions copy_of(const SnapshotRef& snapshot, const EnvironmentOptions& environment,
                      const std::stop_token& stop);

/// Fails with `unsupported` if the experiment cannot run on its provider. Otherwise returns what
/// the user should know of how it runs there.
std::vector<std::string> review_provider(const Experiment& experiment, const Provider& provider);

bool is_left_out_of_diffs(const std::filesystem::path& path);

/// Makes the attempt `errored`.
void note_fault(Attempt& attempt, const std::string& fault);

}  // namespace sandfork::evals
