#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evals/runner/preparations.hpp"

namespace sandfork::evals {

/// A turn of a recorded attempt, with the eval that grades it as that eval is now. It serves
/// `sandfork continue` and `sandfork shell --with-tests`.
class SavedWork {
 public:
  /// Of `options`, it takes the project and the progress. Fails with `not_found` unless the
  /// snapshot, an id at `provider`, is that of a turn in one of the project's runs.
  SavedWork(EvalOptions options, Provider provider, const std::string& snapshot);

  const Attempt& attempt() const { return attempt_; }
  /// Counted from 0.
  std::size_t turn() const { return turn_; }

  /// Prepares for grading, so that a mistake in the eval shows before a model is called.
  void require_gradable();
  /// Grades an attempt that has carried on from this turn, together with all that led to it.
  void grade_continuation(Attempt& continuation, const Sandbox* sandbox,
                          const std::stop_token& stop);
  GradingSandbox open_for_grading();

 private:
  void gather_history();
  void read_eval();
  const Plan::Pairing& pairing() const { return plan_.pairings.at(0); }
  const Start& start();
  /// Sets the changes and the patch of `history_` to those up to its last turn.
  void update_changes(const std::stop_token& stop);

  EvalOptions options_;
  Provider provider_;
  Attempt attempt_;
  std::size_t turn_ = 0;
  /// The attempt at the eval from which this turn descends, with the turns that led here.
  Attempt history_;
  /// The snapshot of that attempt's own last turn.
  std::string origins_end_;
  Plan plan_;
  /// Empty if the plan has that eval.
  std::string reason_for_no_eval_;
  Preparations preparations_;
};

}  // namespace sandfork::evals
