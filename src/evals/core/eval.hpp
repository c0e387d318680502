// `Eval` is the interface through which the runner prepares, attempts and grades one task. Each
// format in evals/formats implements it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <sandfork/trial.hpp>

#include "agents/install/installation.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/attempt/record_mask.hpp"

namespace sandfork::evals {

/// The prepared state from which the attempts of one experiment at one eval start.
struct StartPoint {
  static StartPoint prepare(const EnvironmentOptions& environment,
                            const agents::Installation& installation,
                            const environments::TemplateExtension& extension,
                            const TaskOptions& options);
  /// Creates a sandbox that no agent has touched, or nothing for an agent that needs none.
  std::optional<Sandbox> open(const TaskOptions& options) const;

  EnvironmentOptions environment{};
  /// The prepared snapshot. Empty for an agent that needs no sandbox.
  std::string snapshot{};
  /// Replaces `snapshot` on a provider that has no snapshots.
  std::function<Sandbox(const TaskOptions&)> prepare_afresh{};
  /// The task's image. Only a Harbor task sets it.
  Image image{};
};

/// An experiment that is ready to run.
struct Candidate {
  Experiment experiment;
  /// Whether the agent runs the eval's own solution.
  bool runs_solution = experiment.agent.name() == "oracle";
  /// Whether the attempt only tests that grading works; see fault_attribution.hpp.
  bool is_control = false;
};

/// A hash of each part of an eval, by the name that a message gives that part.
using Digests = std::map<std::string, std::string>;
/// Whether an edit to this part calls only for grading again. Other edits change the task.
inline bool is_grading_part(const std::string& part) {
  return part == "checks" || part == "tests" || part == "judge";
}

struct GradeOptions {
  /// The agent's own sandbox, if that still runs.
  const Sandbox* sandbox = nullptr;
  /// Whether to keep the attempt's check results, and run only the checks that errored.
  bool keeps_results = false;
  std::stop_token stop{};
};

/// A sandbox that is set up for checks, and the variables and the user that their commands get.
struct GradingSandbox {
  Sandbox sandbox;
  Env env{};
  /// Empty for the sandbox's default user.
  std::string user{};
};

class Eval {
 public:
  explicit Eval(std::string name) : name_(std::move(name)) {}
  Eval(const Eval&) = delete;
  Eval& operator=(const Eval&) = delete;
  virtual ~Eval() = default;

  const std::string& name() const { return name_; }

  /// Fails if the experiment or its provider cannot run this eval. It starts nothing.
  virtual void require_compatible(const Experiment& experiment, bool is_for_regrading) const = 0;
  /// Returns the experiment's environment with this eval's settings and the default limits.
  EnvironmentOptions environment_for(const Experiment& experiment) const;
  /// Returns the mask for the records of the experiment's attempts at this eval.
  RecordMask mask_for(const Experiment& experiment) const;
  Provider provider_for(const Experiment& experiment) const {
    return environment_for(experiment).provider;
  }
  /// Returns an empty path for an eval that is not read from files.
  virtual std::filesystem::path folder() const { return {}; }
  virtual bool has_checks() const { return true; }
  virtual bool has_solution() const { return false; }
  /// Returns "" unless the eval is to be skipped.
  virtual std::string reason_to_skip() const { return ""; }
  /// Returns "" unless `--regrade` is unavailable for the eval.
  virtual std::string reason_not_to_regrade() const = 0;
  /// Whether grading what the attempt saved gives the verdict that grading it at once would have.
  virtual bool can_grade_again(const Attempt& attempt) const {
    return attempt.is_regradable && reason_not_to_regrade().empty();
  }
  /// Hashes all that decides the experiment's verdicts, apart from its agent and its model.
  Digests digests(const Experiment& experiment, const TaskOptions& options) const;

  /// `installation` is null for an agent that needs no sandbox.
  virtual StartPoint prepare(const Experiment& experiment, const agents::Installation* installation,
                             const TaskOptions& options) const = 0;
  /// Whether the eval is prepared, and its preflight run, before any attempt of the run starts.
  virtual bool is_prepared_first() const { return false; }
  /// Throws a `Mistake` for each mistake that shows only in the prepared sandbox.
  virtual void preflight(const Experiment& /*experiment*/, const StartPoint& /*start*/,
                         const TaskOptions& /*options*/) const {}

  /// Both fill in the attempt. Call them through fault_attribution.hpp, which judges what they
  /// throw.
  virtual void attempt(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
                       const TaskOptions& options) const = 0;
  virtual void grade(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
                     const GradeOptions& options) const = 0;
  /// Creates the sandbox in which the checks of the attempt's last turn start.
  virtual GradingSandbox open_for_grading(const StartPoint& start, const Attempt& attempt,
                                          const std::stop_token& stop) const = 0;

 private:
  /// Applies the eval's own settings over the experiment's.
  virtual void adjust(EnvironmentOptions& /*environment*/) const {}
  /// Returns the host variables that the eval reads, apart from those that the environment reads.
  virtual std::vector<std::string> own_variables() const { return {}; }
  virtual Digests own_digests(const Experiment& experiment, const TaskOptions& options) const = 0;

  std::string name_;
};

using Evals = std::vector<std::shared_ptr<const Eval>>;
using NameFilter = std::function<bool(const std::string&)>;

/// These functions load the wanted evals from a project's `evals/`, from the Harbor tasks at or
/// below a folder (both sorted by name), and from a program's functions.
Evals read_evals(const std::filesystem::path& project, const ProviderNamed& provider_named,
                 const NameFilter& is_wanted);
Evals read_tasks(const std::filesystem::path& folder, const NameFilter& is_wanted);
Evals adopt_evals(const std::vector<DefinedEval>& defined, const NameFilter& is_wanted);

/// Returns the experiment with the shorter of its own timeout and the eval's.
Experiment within_timeout(Experiment experiment, const Timeout& of_eval);
std::string digest_of_all(const std::vector<std::string>& texts);

}  // namespace sandfork::evals
