// One task, whichever format it came in.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <sandfork/trial.hpp>

#include "agents/install/installation.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/attempt/mask.hpp"
#include "evals/core/start.hpp"

namespace sandfork::evals {

/// An experiment that is ready to run.
struct Candidate {
  Experiment experiment;
  /// Its agent runs the eval's own solution.
  bool runs_solution = experiment.agent.name() == "oracle";
  /// It only finds out whether grading works without the real agent's files; see blame.hpp.
  bool is_control = false;
};

/// A hash of each part of an eval, by the name that a message gives that part.
using Digests = std::map<std::string, std::string>;
/// An edit to one of these parts calls for grading again. An edit to any other changes the task.
inline bool is_grading_part(const std::string& part) {
  return part == "checks" || part == "tests" || part == "judge";
}

struct GradeOptions {
  /// The agent's own sandbox, if that still runs.
  const Sandbox* sandbox = nullptr;
  /// The checks are those that the attempt has results for, so only the errored ones are made.
  bool keeps_results = false;
  std::stop_token stop{};
};

/// A sandbox that is set up for checks, and the variables and the user that their commands get.
struct GradingSandbox {
  Sandbox sandbox;
  Env env{};
  /// Default: the sandbox's.
  std::string user{};
};

class Eval {
 public:
  explicit Eval(std::string name) : name_(std::move(name)) {}
  Eval(const Eval&) = delete;
  Eval& operator=(const Eval&) = delete;
  virtual ~Eval() = default;

  const std::string& name() const { return name_; }

  /// Fails if that experiment, or its provider, cannot take it. Starts nothing.
  virtual void require_fit(const Experiment& experiment, bool is_for_regrading) const = 0;
  /// Enough to make an attempt with, as the `environment` of a `Start`.
  EnvironmentOptions environment_for(const Experiment& experiment) const;
  /// For the records of that experiment's attempts.
  Mask mask_for(const Experiment& experiment) const;
  Provider provider_for(const Experiment& experiment) const {
    return environment_for(experiment).provider;
  }
  /// Empty for one that is not read from files.
  virtual std::filesystem::path folder() const { return {}; }
  virtual bool has_checks() const { return true; }
  virtual bool has_solution() const { return false; }
  /// Empty unless it is to be skipped.
  virtual std::string reason_to_skip() const { return ""; }
  /// Empty unless `--regrade` is unavailable for it.
  virtual std::string reason_not_to_regrade() const = 0;
  /// Whether grading what the attempt saved gives the verdict that grading it at once would have.
  virtual bool can_grade_again(const Attempt& attempt) const {
    return attempt.is_regradable && reason_not_to_regrade().empty();
  }
  /// Of all that decides this experiment's verdicts, apart from its agent and its model.
  Digests digests(const Experiment& experiment, const TaskOptions& options) const;

  /// `installation` is null for an agent that needs no sandbox.
  virtual Start prepare(const Experiment& experiment, const agents::Installation* installation,
                        const TaskOptions& options) const = 0;
  /// Whether it is prepared and inspected before any attempt of the run starts.
  virtual bool is_prepared_first() const { return false; }
  /// Throws a `Mistake` for each mistake that shows only in the prepared sandbox.
  virtual void inspect(const Experiment& /*experiment*/, const Start& /*start*/,
                       const TaskOptions& /*options*/) const {}

  /// These two fill in the attempt. Call them through blame.hpp, which judges what they throw.
  virtual void attempt(const Candidate& candidate, const Start& start, Attempt& attempt,
                       const TaskOptions& options) const = 0;
  virtual void grade(const Candidate& candidate, const Start& start, Attempt& attempt,
                     const GradeOptions& options) const = 0;
  /// The sandbox in which the checks of the attempt's last turn start.
  virtual GradingSandbox open_for_grading(const Start& start, const Attempt& attempt,
                                          const std::stop_token& stop) const = 0;

 private:
  /// Lays its own settings over the experiment's.
  virtual void adjust(EnvironmentOptions& /*environment*/) const {}
  /// The names of the host's variables that it reads, beside those of the environment.
  virtual std::vector<std::string> own_variables() const { return {}; }
  virtual Digests own_digests(const Experiment& experiment, const TaskOptions& options) const = 0;

  std::string name_;
};

using Evals = std::vector<std::shared_ptr<const Eval>>;
using NameFilter = std::function<bool(const std::string&)>;

/// Those in the project's `evals/`, and Harbor's tasks at or below a folder. Both are by name.
Evals read_evals(const std::filesystem::path& project, const ProviderNamed& provider_named,
                 const NameFilter& is_wanted);
Evals read_tasks(const std::filesystem::path& folder, const NameFilter& is_wanted);
Evals adopt_evals(const std::vector<DefinedEval>& defined, const NameFilter& is_wanted);

/// With the shorter of its own timeout and the eval's.
Experiment within_timeout(Experiment experiment, const Timeout& of_eval);
/// A hash of these texts together.
std::string digest_of_all(const std::vector<std::string>& texts);

}  // namespace sandfork::evals
