// Runs and resumes evals: it schedules, retries, skips and records attempts. An executor may make
// the attempts on other machines, but the rest stays here, so each attempt is recorded once.
#pragma once

#include <string>

#include <sandfork/error.hpp>

#include "evals/runner/run_plan.hpp"

namespace sandfork::evals {

/// The executor can make no more attempts. The run ends, and leaves the rest to `--resume`.
class ExecutorOutage : public Error {
 public:
  using Error::Error;
};

class RemoteExecutor {
 public:
  RemoteExecutor() = default;
  RemoteExecutor(const RemoteExecutor&) = delete;
  RemoteExecutor& operator=(const RemoteExecutor&) = delete;
  virtual ~RemoteExecutor() = default;

  /// Is called before anything starts. Returns how many attempts to request at once, or fails if
  /// the executor cannot run the plan.
  virtual std::size_t begin(const RunPlan& plan, const EvalOptions& options) = 0;
  /// Replaces `Eval::attempt`, and is called from several threads. Records the attempt and returns
  /// it. Any exception other than an `ExecutorOutage` errors only that attempt.
  virtual Attempt make(const RunPlan::Pairing& pairing, const StartPoint& start,
                       const Attempt& begun, const TaskOptions& options) = 0;
};

/// Implement `run_evals` and `resume_evals`. With a null `executor`, attempts run in this process.
Run run(EvalOptions options, RemoteExecutor* executor);
Run resume(const std::string& run, EvalOptions options, RemoteExecutor* executor);

}  // namespace sandfork::evals
