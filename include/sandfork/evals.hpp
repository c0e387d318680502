// Running a project's experiments on its evals, and reading and summarising the saved runs.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/experiment.hpp>
#include <sandfork/trial.hpp>

namespace sandfork {

struct Run {
  std::string id{};
  Time started{};
  /// How many attempts the run has when it is complete.
  std::size_t planned = 0;
  /// The experiment that the others are compared with, if any.
  std::string baseline{};
  /// The attempts, sorted by experiment, eval and number. They lack their events, patches, manifest
  /// and the output of their commands, which `Runs::attempt` reads.
  std::vector<Attempt> attempts{};
  /// How `planned` is divided, by experiment and then by eval. Empty if the record does not say.
  std::map<std::string, std::map<std::string, std::size_t>> plan{};
};

struct EvalOptions {
  /// The project's settings, from `read_project`.
  EnvironmentOptions project{};
  ProviderNamed provider_named{};
  /// The names of the experiments. Default: all in `experiments/`. `oracle` and `nop` need no file.
  std::vector<std::string> experiments{};
  /// Patterns for the names of evals. A pattern that starts with `!` leaves evals out.
  std::vector<std::string> only{};
  /// A folder of Harbor tasks, in place of `evals/`.
  std::filesystem::path tasks{};
  std::string baseline{};
  /// `script`, `replay` and `record` replace those of each experiment's `ModelOptions`.
  std::filesystem::path script{};
  std::filesystem::path replay{};
  std::filesystem::path record{};
  /// A name for `provider_named`, which replaces the providers that the files name.
  std::string provider{};

  /// Experiments and evals that replace the folders `experiments/` and `evals/`. No record can hold
  /// them, so give them again to resume a run.
  std::vector<Experiment> defined_experiments{};
  std::vector<DefinedEval> defined_evals{};

  std::size_t parallel = 4;
  /// Ends the attempts that are under way, and keeps those that are done.
  std::stop_token stop{};
  /// The two callbacks are called from any thread, one call at a time.
  OnProgress on_progress{};
  std::function<void(const Attempt&)> on_attempt{};
};

// The three functions below fail with `invalid_input` or `unsupported` before anything starts.
// After that, a fault affects only the attempts that it hits.

Run run_evals(const EvalOptions& options);
/// Makes the attempts that a run lacks or has skipped. The fields of `options` from `experiments`
/// to `provider` are replaced by those that the run recorded.
Run resume_evals(const std::string& run, EvalOptions options);
/// Runs the current checks on a run's snapshots, without calling the agent's model. The result is a
/// new run.
Run regrade_evals(const std::string& run, EvalOptions options);

/// The saved runs of a project. The start of an id is enough to name a run.
class Runs {
 public:
  /// `provider_named` is for snapshots that are not at the project's provider.
  explicit Runs(const EnvironmentOptions& project, ProviderNamed provider_named = {})
      : project_(project.project),
        provider_(project.provider),
        provider_named_(std::move(provider_named)) {}

  /// Lists the ids of the runs, oldest first.
  std::vector<std::string> ids() const;
  /// Reads a run, by default the latest.
  Run read(const std::string& run = "") const;
  /// Reads all of an attempt that a `Run` lists.
  Attempt attempt(const Attempt& listed) const;
  /// Adds the start and the end of each attempt's `setup_output`, and of its checks' `out` and
  /// `err`, so that `junit_xml` can show them.
  Run with_output(Run run) const;
  /// Removes a run, with the snapshots that no other run has.
  void remove(const std::string& run) const;
  /// Writes a run's records and snapshots as one file. `with_env` is as in `ExportOptions`.
  void export_to(const std::string& run, const std::filesystem::path& file,
                 const TaskOptions& options = {}, bool with_env = false) const;
  /// Reads an exported run, and returns its id. Its snapshots get new ids.
  std::string import_from(const std::filesystem::path& file, const TaskOptions& options = {}) const;

  /// Returns an HTML page that needs no other file.
  std::string report(const Run& run) const;

 private:
  /// Returns the provider that exported snapshots come from, and that imported ones go to.
  Provider archiver() const;

  std::filesystem::path project_;
  Provider provider_;
  ProviderNamed provider_named_;
};

/// The lower and the upper end. A confidence interval is at 95%.
using Interval = std::array<double, 2>;

/// The totals of one experiment. Only graded attempts count in the rates and the means.
/// docs/guides/results.md explains the methods.
struct ExperimentSummary {
  std::string name{};
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t errored = 0;
  std::size_t skipped = 0;
  /// The mean of the evals' own pass rates. Unset if no attempt was graded.
  std::optional<double> pass_rate{};
  /// The confidence interval of the pass rate on these evals alone.
  Interval interval{0, 1};
  /// The chance that one of `k` attempts at an eval passes. `k` is the fewest that an eval has.
  std::size_t k = 0;
  double pass_at_k = 0;
  std::optional<double> mean_score{};
  std::chrono::nanoseconds mean_duration{};
  /// The tokens of all attempts, with their judges and their earlier tries.
  TokenUsage usage{};
  /// For each skill, how many of the attempts that passed or failed loaded it.
  std::map<std::string, std::size_t> skills_loaded{};
  bool scripted = false;

  /// The confidence interval of the pass rate on other tasks like these. It needs two evals.
  std::optional<Interval> clustered_interval{};
  /// How many evals have a graded attempt.
  std::size_t evals = 0;
  /// With `early_exit`, the pass rate and the score count only each eval's first graded attempt.
  bool early_exit = false;
  /// How many attempts the pass rate counts, and how many of those passed.
  std::size_t counted = 0;
  std::size_t counted_passed = 0;
  /// Attempts that had no check to grade them.
  std::size_t ungraded = 0;
  /// Attempts that were planned and never made, if the record says which experiment they belong to.
  std::size_t missing = 0;
  /// The sum of `errored`, `skipped`, `ungraded` and `missing`.
  std::size_t left_out = 0;
  /// The pass rate if the attempts that were left out had all failed, and if they had all passed.
  Interval pass_rate_range{0, 1};
  /// How many attempts ended early, by the name of their `Ending`.
  std::map<std::string, std::size_t> endings{};
  /// How many attempts passed and have `flags`.
  std::size_t flagged_passes = 0;
  /// How many attempts were retried after an error.
  std::size_t retried = 0;
  /// How many attempts changed their verdict in a regrade or a retry.
  std::size_t changed_verdicts = 0;
};

std::vector<ExperimentSummary> summarize(const Run& run);

/// The counted attempts at an eval on which an experiment and its baseline have different rates.
struct EvalDifference {
  std::string eval{};
  std::size_t passed = 0;
  std::size_t counted = 0;
  std::size_t baseline_passed = 0;
  std::size_t baseline_counted = 0;
  double difference = 0;
};

/// An experiment against the baseline, over the evals at which both have a graded attempt.
struct Comparison {
  std::string experiment{};
  std::string baseline{};
  /// A pair is two graded attempts, one of each experiment, with the same eval and number. With
  /// `early_exit`, it is the first graded attempt of each at an eval.
  std::size_t pairs = 0;
  /// A win is a pair in which only the experiment passed, and a loss one in which only the baseline
  /// did.
  std::size_t wins = 0;
  std::size_t losses = 0;
  /// The mean over the evals of the experiment's pass rate less the baseline's.
  double difference = 0;
  /// `interval`, `is_clear` and `conclusion` say which experiment is better on these evals. The
  /// answer is clear if the interval excludes 0, and would do so whatever the verdicts of the
  /// attempts that were left out.
  Interval interval{-1, 1};
  bool is_clear = false;
  std::string conclusion{};
  /// The three clustered fields say which is better on other tasks like these. They need two evals.
  std::optional<Interval> clustered_interval{};
  bool is_clear_clustered = false;
  std::string clustered_conclusion{};

  std::size_t evals = 0;
  /// The evals with different rates, from the greatest gain to the greatest loss.
  std::vector<EvalDifference> differing_evals{};
  /// How many attempts the two left out at the evals that they share.
  std::size_t left_out = 0;
  /// The least and the greatest difference that the verdicts of those attempts could have given.
  Interval difference_range{-1, 1};
  /// The graded attempts give an answer on these evals, but those left out could overturn it.
  bool could_be_overturned = false;
};

/// Compares each other experiment with the run's `baseline`. Returns nothing if it has none.
std::vector<Comparison> compare(const Run& run);

/// Returns JUnit XML, which has the output of checks if the run is from `Runs::with_output`.
std::string junit_xml(const Run& run);

}  // namespace sandfork
