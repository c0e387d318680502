// Evals that are functions, for what `eval.toml` cannot express.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork {

struct CheckOptions {
  /// The check's share of the attempt's score. A check without one is a gate, which decides the
  /// verdict.
  std::optional<double> weight{};
  /// The score that passes. Default: 1, and 0.5 for a judge.
  std::optional<double> at_least{};
};

/// One attempt, while it is being made. Only one thread at a time may use it.
class Trial {
 public:
  /// Gets each `input_requested` event. Returning nothing fails the attempt.
  using Answerer = std::function<std::optional<std::string>(const Event& request)>;

  /// Returns the record of the attempt so far.
  virtual const Attempt& attempt() const = 0;
  /// Returns the sandbox in which the agent works.
  virtual const Sandbox& sandbox() const = 0;
  /// Triggered when the run is stopped.
  virtual std::stop_token stop() const = 0;

  /// Gives the agent a turn. Returns false if the verdict is settled, and the eval should then
  /// return. That happens after a fault outside the agent, or a question with no answer.
  ///
  /// An agent that runs out of time or otherwise fails is graded on what it left, so the call
  /// returns true. A further prompt to that agent fails the attempt.
  virtual bool send(const std::string& prompt, const Answerer& answer) = 0;
  /// Makes the next prompt begin a new session of the agent, in the same sandbox.
  virtual void start_over() = 0;
  /// Returns a sandbox to grade in. It is the prepared snapshot with the workspace of the latest
  /// turn and the hidden tests, and has none of the agent's processes.
  virtual Sandbox fork() const = 0;

  /// Records a check, whose `score` is from 0 to 1.
  virtual CheckResult check(const std::string& label, double score, const std::string& reason,
                            const CheckOptions& options) = 0;
  /// Records a check that the experiment's judge makes.
  virtual CheckResult judge(const std::string& question, const CheckOptions& options) = 0;

 protected:
  ~Trial() = default;
};

struct DefinedEval {
  /// The name follows the rules of `CreateOptions::name`.
  std::string name{};
  /// Called for each attempt, from several threads at once. An exception makes the attempt
  /// `errored`, unless the agent had ended early, or has not written a file that the function
  /// reads.
  std::function<void(Trial&)> run{};
  /// `workspace` is the folder that the agent is given, and `tests` appears at `/tests` in each
  /// `Trial::fork`.
  std::filesystem::path workspace{};
  std::filesystem::path tests{};
  /// The time limit for all the turns of an attempt.
  Timeout timeout{};
  /// The paths outside the workspace that each `Trial::fork` takes from the agent. `/` is all.
  std::vector<std::string> carry{};
  /// Change this whenever `run` changes. A run is not resumed if the revision differs from the
  /// recorded one, unless either is empty.
  std::string revision{};
};

}  // namespace sandfork
