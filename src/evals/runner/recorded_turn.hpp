// Finds the turn behind a snapshot, for `sandfork continue` and `sandfork shell --with-tests`.
#pragma once

#include <string>

#include "evals/runner/preparations.hpp"

namespace sandfork::evals {

/// A turn of a recorded attempt, with the current version of the eval that grades it.
class RecordedTurn {
 public:
  /// Uses the project and the progress callback of `options`. Fails with `not_found` unless the
  /// snapshot, an id at `provider`, belongs to a turn in one of the project's runs.
  RecordedTurn(EvalOptions options, Provider provider, const std::string& snapshot);

  const Attempt& attempt() const { return attempt_; }
  /// Returns the index of the turn, counted from 0.
  std::size_t turn() const { return turn_; }

  /// Prepares for grading, so that a mistake in the eval shows before a model is called.
  void require_gradable();
  /// Grades an attempt that continues from this turn, together with the turns that led to it.
  void grade_continuation(Attempt& continuation, const Sandbox* sandbox,
                          const std::stop_token& stop);
  GradingSandbox open_for_grading();

 private:
  void gather_history();
  void read_eval();
  const RunPlan::Pairing& pairing() const { return plan_.pairings.at(0); }
  const StartPoint& start();
  /// Sets the changes and the patch of `history_` to those up to its last turn.
  void update_changes(const std::stop_token& stop);

  EvalOptions options_;
  Provider provider_;
  Attempt attempt_;
  std::size_t turn_ = 0;
  /// The attempt at the eval from which this turn descends, with the turns that led here.
  Attempt history_;
  /// The snapshot of the original attempt's last turn.
  std::string original_last_snapshot_;
  RunPlan plan_;
  /// Why no eval can grade this turn. It is empty if `plan_` has the eval.
  std::string reason_for_no_eval_;
  Preparations preparations_;
};

}  // namespace sandfork::evals
