// Decides whose fault it is when an attempt cannot be finished or graded, in every eval format.
//
// This module judges what goes wrong after the agent has touched the sandbox, where an error alone
// does not tell: `pip install` fails alike for a broken requirements.txt and for a registry that is
// down. So it runs controls: the same attempt with an agent that does nothing, and then with the
// eval's solution. If grading works for either, the agent's files broke it, and the attempt has
// failed. Otherwise the attempt is errored.
#pragma once

#include <exception>
#include <string>

#include <sandfork/error.hpp>

#include "evals/core/eval.hpp"

namespace sandfork::evals {

/// A failure that comes after the verdict. The verdict stands if the agent caused the failure.
class LateFault : public Error {
 public:
  enum class Kind {
    hang,      ///< The tests ran out of time or of memory.
    download,  ///< A verifier gave less than the full reward, after a download had failed.
    teardown,  ///< A `pre_teardown` hook failed.
  };

  LateFault(const std::string& message, Kind kind)
      : Error(ErrorCode::step_failed, message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Runs the `pre_teardown` hooks of an attempt that has its verdict.
void tear_down(AttemptRecorder& recorder);

/// Call `Eval::attempt` and `Eval::grade`, but always leave a verdict and throw nothing.
void make_attempt(const Eval& eval, const Candidate& candidate, const StartPoint& start,
                  Attempt& attempt, const TaskOptions& options);
void grade_attempt(const Eval& eval, const Candidate& candidate, const StartPoint& start,
                   Attempt& attempt, const GradeOptions& options);

/// Makes the attempt `errored` by a fault outside the agent.
void note_outside_fault(Attempt& attempt, const std::exception& error);

}  // namespace sandfork::evals
