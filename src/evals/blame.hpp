// Whose fault it is when an attempt cannot be finished or graded, for evals of every format.
//
// agents/ending.hpp judges how a turn ended. This judges all that goes wrong after the agent has
// touched the sandbox, where an error alone does not tell: `pip install` fails alike for a broken
// requirements.txt and for a registry that is down. So it makes *controls*: the same attempt with
// an agent that does nothing, and then with the eval's solution. If grading works for either, the
// agent's files broke it, and the attempt has failed. Otherwise the attempt is errored.
#pragma once

#include <exception>
#include <string>

#include <sandfork/error.hpp>

#include "evals/eval.hpp"

namespace sandfork::evals {

/// What an eval throws when the attempt has its verdict, and that stands if the agent is to blame.
class LateFault : public Error {
 public:
  /// `is_hang` says that the tests ran out of time or of memory.
  LateFault(const std::string& message, bool is_hang)
      : Error(ErrorCode::step_failed, message), is_hang_(is_hang) {}

  bool is_hang() const { return is_hang_; }

 private:
  bool is_hang_;
};

/// Runs the `pre_teardown` hooks of an attempt that has its verdict.
void tear_down(agents::Proceedings& proceedings);

/// `Eval::attempt` and `Eval::grade`, which then always leave a verdict and throw nothing.
void make_attempt(const Eval& eval, const Candidate& candidate, const Start& start,
                  Attempt& attempt, const TaskOptions& options);
void grade_attempt(const Eval& eval, const Candidate& candidate, const Start& start,
                   Attempt& attempt, const GradeOptions& options);

/// Makes the attempt `errored` by a fault outside the agent.
void note_outside_fault(Attempt& attempt, const std::exception& error);

}  // namespace sandfork::evals
