// Records what an attempt changed in its workspace, turn by turn and in total.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include <sandfork/experiment.hpp>

#include "evals/attempt/patch_series.hpp"
#include "evals/attempt/workspace_copies.hpp"

namespace sandfork::evals {

/// If the workspace's state prevents a diff, the record says so, and nothing is thrown.
class ChangeRecorder {
 public:
  /// Whether the sandbox's provider compares snapshots. If not, the workspace is copied to the
  /// host.
  static bool needs_snapshots(const Sandbox& sandbox);

  /// If snapshots are needed, the changes count from the snapshot `base`, or if that is empty from
  /// what the sandbox was created from. Otherwise they count from now. After `stop`, each diff gets
  /// a few more seconds, so that a cancelled attempt keeps its changes.
  ChangeRecorder(const Sandbox& sandbox, std::string base, std::stop_token stop, Attempt& attempt);

  /// Sets the patch of the attempt's latest turn. It costs only what that turn changed.
  void add_turn();
  /// Notes that the latest turn has no patch, because its snapshot or its diff failed.
  void skip_turn(const std::string& reason);
  /// Brings the attempt's changes and patches up to the latest turn that could be seen.
  void sum_up();
  /// Returns "" unless some of the attempt's changes are unknown.
  const std::string& reason_for_no_diff() const { return reason_for_no_diff_; }

 private:
  /// The workspace at one moment. Only one of the two fields is set.
  struct State {
    std::string snapshot{};
    std::shared_ptr<const WorkspaceCopy> copy{};
  };

  /// Compares `before` with the latest state.
  std::vector<FileDiff> compare(const State& before, bool with_ignored_edits,
                                const std::stop_token& stop) const;
  /// Runs `action`, and notes the reason if the files or a cancellation keep it from finishing.
  bool attempt_to(const std::function<void(const std::stop_token&)>& action);
  std::string note_on_unknown() const;
  void record(WorkspaceChanges changes);

  const Sandbox* sandbox_;
  Attempt* attempt_;
  State first_;
  State latest_;
  /// The state that the patches of the turns so far lead to.
  State patched_;
  PatchSeries series_;
  /// False if the first state could not be copied, so that no diff can ever be made.
  bool has_start_ = true;
  bool is_first_turn_ = true;
  bool is_summed_up_ = true;
  std::string reason_for_no_diff_;
  std::stop_token stop_;
};

}  // namespace sandfork::evals
