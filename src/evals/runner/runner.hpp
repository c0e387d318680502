// The runner, for a caller who has attempts made on other machines. It still plans, prepares,
// skips and counts here, so each attempt is asked for once and recorded once.
#pragma once

#include <string>

#include <sandfork/error.hpp>

#include "evals/runner/plan.hpp"

namespace sandfork::evals {

/// No further attempt can be made. It ends the run, and those under way are left to `--resume`.
class Outage : public Error {
 public:
  using Error::Error;
};

class Delegate {
 public:
  Delegate() = default;
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;
  virtual ~Delegate() = default;

  /// Before anything starts. Fails if it cannot take the plan, and otherwise returns how many
  /// attempts to ask for at once.
  virtual std::size_t begin(const Plan& plan, const EvalOptions& options) = 0;
  /// In place of `Eval::attempt`, from several threads. Records the attempt, and returns it. What
  /// it throws, other than an `Outage`, is a fault of that attempt.
  virtual Attempt make(const Plan::Pairing& pairing, const Start& start, const Attempt& begun,
                       const TaskOptions& options) = 0;
};

/// As `run_evals` and `resume_evals`. `delegate` may be null.
Run run(EvalOptions options, Delegate* delegate);
Run resume(const std::string& run, EvalOptions options, Delegate* delegate);

}  // namespace sandfork::evals
