// How Python sees the types of evals and runs.
#pragma once

#include <sandfork/evals.hpp>

#include "agent_records.hpp"

namespace sandfork {

BOOST_DESCRIBE_ENUM(Verdict, passed, failed, errored, skipped, ungraded)

SANDFORK_RECORD(Attempt, (),
                (run, experiment, eval, number, agent, model, verdict, reason, started, duration,
                 turns, workspace, changes, patch, setup, base, skills_installed, skills_loaded,
                 checks, score, provider, ended_by, limits, flags, left_out_of_patch, setup_output,
                 retried, earlier_verdict))
SANDFORK_RECORD(CheckResult, (), (label, verdict, score, weight, reason, out, err, outside_changes))
SANDFORK_RECORD(Comparison, (),
                (experiment, baseline, pairs, wins, losses, difference, interval, is_clear,
                 conclusion, clustered_interval, is_clear_clustered, clustered_conclusion, evals,
                 differing_evals, left_out, difference_range, could_be_overturned))
SANDFORK_RECORD(EvalDifference, (),
                (eval, passed, counted, baseline_passed, baseline_counted, difference))
SANDFORK_RECORD(ExperimentSummary, (),
                (name, passed, failed, errored, skipped, pass_rate, interval, k, pass_at_k,
                 mean_score, mean_duration, usage, skills_loaded, scripted, clustered_interval,
                 evals, early_exit, counted, counted_passed, ungraded, missing, left_out,
                 pass_rate_range, endings, flagged_passes, retried, changed_verdicts))
SANDFORK_RECORD(Run, (), (id, started, planned, baseline, attempts))
SANDFORK_RECORD(SavedTurn, (Turn), (snapshot, state, patch))

BOOST_DESCRIBE_STRUCT(CheckOptions, (), (weight, at_least))
BOOST_DESCRIBE_STRUCT(DefinedEval, (), (name, run, workspace, tests, timeout, carry, revision))
BOOST_DESCRIBE_STRUCT(EvalOptions, (),
                      (experiments, only, tasks, baseline, script, replay, record,
                       defined_experiments, defined_evals, parallel, on_progress, on_attempt))
BOOST_DESCRIBE_STRUCT(Experiment, (),
                      (name, agent, model, environment, evals, attempts, timeout, early_exit,
                       budget, judge, retries, revision))
BOOST_DESCRIBE_STRUCT(JudgeOptions, (), (model, api_key, base_url, script, prices))

namespace python {

template <>
inline constexpr const char* kWrapper<Trial> = "Trial";
template <>
inline constexpr Difference kDifference<&Attempt::setup>{.form = Form::json};
template <>
inline constexpr Difference kDifference<&CheckResult::out>{"stdout"};
template <>
inline constexpr Difference kDifference<&CheckResult::err>{"stderr"};
template <>
inline Experiment blank<Experiment>() {
  return {.agent = Agent(nullptr)};
}

template <>
struct Convert<Interval> {
  static nb::object to(const Interval& interval) {
    return nb::make_tuple(interval[0], interval[1]);
  }
};

template <>
struct Derived<Attempt> {
  static void add(const nb::dict& fields, const Attempt& attempt) {
    fields["usage"] = to_python(attempt.usage());
    fields["total_usage"] = to_python(attempt.total_usage());
    fields["scripted"] = to_python(attempt.scripted());
  }
};

template <>
struct Derived<Run> {
  static void add(const nb::dict& fields, const Run& run) {
    fields["summaries"] = to_python(summarize(run));
    fields["comparisons"] = to_python(compare(run));
  }
};

/// The calls that the function makes end with the run.
template <>
struct Convert<std::function<void(Trial&)>> {
  static std::function<void(Trial&)> from(nb::handle value, const char* name) {
    return [function = function_of(value, name)](Trial& trial) {
      Call::call_back([&] {
        const StopScope scope(trial.stop());
        const Lent lent(kWrapper<Trial>, &trial);
        invoke(function, nb::make_tuple(lent.wrapper()));
      });
    };
  }
};

}  // namespace python
}  // namespace sandfork
