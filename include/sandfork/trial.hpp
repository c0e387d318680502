// An eval that is a function, for what `eval.toml` cannot say.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork {

struct CheckOptions {
  /// Its share of the attempt's score. Without one it is a gate, which decides the verdict.
  std::optional<double> weight{};
  /// The score that passes. Default: 1, and 0.5 for a judge.
  std::optional<double> at_least{};
};

/// One attempt, while it is being made. For one thread at a time.
class Trial {
 public:
  /// Gets each `input_requested` event. Returning nothing fails the attempt.
  using Answerer = std::function<std::optional<std::string>(const Event& request)>;

  /// What is recorded so far.
  virtual const Attempt& attempt() const = 0;
  /// The agent's own.
  virtual const Sandbox& sandbox() const = 0;
  /// Triggered when the run is stopped.
  virtual std::stop_token stop() const = 0;

  /// Returns false if the verdict is settled, so return then. That is so after a fault outside the
  /// agent, or a question with no answer. An agent that runs out of time or otherwise fails is
  /// graded on what it left, so this returns true; but it takes no further prompt, and one fails
  /// the attempt.
  virtual bool send(const std::string& prompt, const Answerer& answer) = 0;
  /// The next prompt begins a new session, in the same sandbox.
  virtual void start_over() = 0;
  /// A sandbox to grade in. It is the prepared snapshot with the workspace of the latest turn and
  /// the hidden tests, and has none of the agent's processes.
  virtual Sandbox fork() const = 0;

  /// `score` is from 0 to 1.
  virtual CheckResult check(const std::string& label, double score, const std::string& reason,
                            const CheckOptions& options) = 0;
  /// A check that the experiment's judge makes.
  virtual CheckResult judge(const std::string& question, const CheckOptions& options) = 0;

 protected:
  ~Trial() = default;
};

struct DefinedEval {
  /// As for a sandbox.
  std::string name{};
  /// Called for each attempt, from several threads at once. What it throws makes that `errored`,
  /// unless the agent had ended early, or has not written a file that the function reads.
  std::function<void(Trial&)> run{};
  /// Two folders: the files that the agent is given, and those at `/tests` in each `Trial::fork`.
  std::filesystem::path workspace{};
  std::filesystem::path tests{};
  /// For all the turns of an attempt.
  Timeout timeout{};
  /// The paths outside the workspace that each `Trial::fork` takes from the agent. `/` is all.
  std::vector<std::string> carry{};
  /// Change it whenever `run` changes. A run is not resumed with another revision than its attempts
  /// had, unless either is empty.
  std::string revision{};
};

}  // namespace sandfork
