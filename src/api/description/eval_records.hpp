// Describes the options of evals, and the records of their runs.
#pragma once

#include <sandfork/evals.hpp>

#include "api/description/agent_records.hpp"

namespace sandfork::description {

template <>
inline constexpr const char* kHandleName<Trial> = "Trial";

template <>
inline Experiment blank_record<Experiment>() {
  return {.agent = Agent(nullptr)};
}

SANDFORK_ENUM(Verdict, "Verdict", "The outcome of an attempt or of a check.", passed, failed,
              errored, skipped, ungraded);

SANDFORK_RECORD(
    SavedTurn, "SavedTurn", result,
    "A recorded turn. With `snapshot` and `state`, a conversation can carry on from its end.") {
  field.inherit(std::type_identity<Turn>());
  field(&T::snapshot, "snapshot",
        "The id of the snapshot from the end of the turn, if there is one.");
  field(&T::state, "state", "The state of the conversation at the end of the turn.");
  field(&T::patch, "patch", "What the turn changed in the workspace.");
}

SANDFORK_RECORD(CheckResult, "CheckResult", result, "The result of one check of an attempt.") {
  field(&T::label, "label", "The name of the check.");
  field(&T::verdict, "verdict", "Its verdict, which is `errored` if the check could not be made.");
  field(&T::score, "score", "Its score, from 0 to 1 except for a task's reward.");
  field(&T::weight, "weight",
        "Its share of the attempt's score. A check without one is a gate, which decides the "
        "verdict.");
  field(&T::reason, "reason", "Why it has that verdict.");
  field(&T::out, "stdout", "The stdout of a `run` check, in an attempt from `Runs.attempt`.");
  field(&T::err, "stderr", "The stderr of a `run` check, in an attempt from `Runs.attempt`.");
  field(&T::outside_changes, "outside_changes",
        "The agent's changes outside the workspace with which this gate would have passed.");
  field.omit(&T::question);
}

SANDFORK_RECORD(Attempt, "Attempt", result, "One experiment's try at one eval.") {
  field(&T::run, "run", "The id of its run.");
  field(&T::experiment, "experiment", "The name of the experiment.");
  field(&T::eval, "eval", "The name of the eval.");
  field(&T::number, "number", "Which of the attempts at that eval it is, counted from 1.");
  field(&T::agent, "agent", "The name of the agent.");
  field(&T::model, "model", "The name of the model.");
  field(&T::verdict, "verdict", "Its outcome.");
  field(&T::reason, "reason", "Why it did not pass.");
  field(&T::score, "score", "The weighted score of its checks.");
  field(&T::checks, "checks", "The results of its checks.");
  field(&T::started, "started", "When it began.");
  field(&T::duration, "duration", "How long it took.");
  field(&T::usage, "usage", "The tokens that the agent used.");
  field(&T::scripted, "scripted",
        "Whether a script or a recording answered in place of the model.");
  field(&T::turns, "turns", "The agent's turns.");
  field(&T::workspace, "workspace", "The folder that the agent worked in.");
  field(&T::changes, "changes",
        "The files that the agent changed, with paths relative to `workspace`.");
  field(&T::patch, "patch", "The changes that git does not ignore, for `git apply`.");
  field(&T::setup, "setup", "The manifest of what was installed, if the attempt got that far.",
        {.flags = kNullIfEmpty, .form = ValueForm::json_object});
  field(&T::skills_installed, "skills_installed", "The skills that the agent had.");
  field(&T::skills_loaded, "skills_loaded", "The skills that the agent loaded.");
  field(&T::base, "base", "The snapshot that its sandbox was created from.");
  field(&T::provider, "provider", "The provider on which its sandbox ran.");
  field(&T::ended_by, "ended_by",
        "What ended the agent's work early. The attempt can pass all the same.");
  field(&T::limits, "limits", "The limits of its sandbox.");
  field(&T::flags, "flags", "Ways in which the agent may have swayed its checks.");
  field(&T::left_out_of_patch, "left_out_of_patch",
        "What `patch` lacks. Empty if it has every change.");
  field(&T::setup_output, "setup_output",
        "The output of a command that failed to set up the attempt or its grading.");
  field(&T::total_usage, "total_usage",
        "`usage`, together with that of the judge and of earlier tries.");
  field(&T::retried, "retried", "Why each earlier try errored.");
  field(&T::earlier_verdict, "earlier_verdict", "The verdict before it was graded again.");
  field.omit(&T::is_regradable, &T::ignored_patch, &T::judge_usage, &T::retried_usage,
             &T::early_exit, &T::continued_from, &T::continued_attempt, &T::digests);
}

SANDFORK_RECORD(ExperimentSummary, "ExperimentSummary", result,
                "The totals of one experiment. Only graded attempts count in the rates and the "
                "means. Confidence intervals are at 95%.") {
  field(&T::name, "name", "The name of the experiment.");
  field(&T::passed, "passed", "How many attempts passed.");
  field(&T::failed, "failed", "How many attempts failed.");
  field(&T::errored, "errored", "How many attempts errored.");
  field(&T::skipped, "skipped", "How many attempts were skipped.");
  field(&T::ungraded, "ungraded", "How many attempts had no check to grade them.");
  field(&T::missing, "missing", "How many attempts were planned and never made.");
  field(&T::left_out, "left_out", "The sum of `errored`, `skipped`, `ungraded` and `missing`.");
  field(&T::pass_rate, "pass_rate", "The mean of the evals' own pass rates.");
  field(&T::interval, "interval", "The confidence interval of the pass rate on these evals alone.");
  field(&T::clustered_interval, "clustered_interval",
        "The confidence interval on other tasks like these. It needs two evals.");
  field(&T::pass_rate_range, "pass_rate_range",
        "The pass rate if the attempts that were left out had all failed, and had all passed.");
  field(&T::evals, "evals", "How many evals have a graded attempt.");
  field(&T::early_exit, "early_exit",
        "Whether the pass rate counts only each eval's first graded attempt.");
  field(&T::counted, "counted", "How many attempts the pass rate counts.");
  field(&T::counted_passed, "counted_passed", "How many of the counted attempts passed.");
  field(&T::k, "k", "The fewest graded attempts that an eval has.");
  field(&T::pass_at_k, "pass_at_k", "The chance that one of `k` attempts at an eval passes.");
  field(&T::mean_score, "mean_score", "The mean score of the attempts.");
  field(&T::mean_duration, "mean_duration", "The mean duration of the attempts.");
  field(&T::usage, "usage",
        "The tokens of all attempts, with their judges and their earlier tries.");
  field(&T::skills_loaded, "skills_loaded", "For each skill, how many graded attempts loaded it.");
  field(&T::scripted, "scripted",
        "Whether a script or a recording answered in place of the model.");
  field(&T::endings, "endings", "How many attempts ended early, by what ended them.");
  field(&T::flagged_passes, "flagged_passes", "How many attempts passed and have `flags`.");
  field(&T::retried, "retried", "How many attempts were retried after an error.");
  field(&T::changed_verdicts, "changed_verdicts",
        "How many verdicts changed in a regrade or a retry.");
}

SANDFORK_RECORD(EvalDifference, "EvalDifference", result,
                "The counted attempts at an eval on which an experiment and its baseline differ.") {
  field(&T::eval, "eval", "The name of the eval.");
  field(&T::passed, "passed", "How many of the experiment's attempts passed.");
  field(&T::counted, "counted", "How many of the experiment's attempts count.");
  field(&T::baseline_passed, "baseline_passed", "How many of the baseline's attempts passed.");
  field(&T::baseline_counted, "baseline_counted", "How many of the baseline's attempts count.");
  field(&T::difference, "difference", "The experiment's pass rate less the baseline's.");
}

SANDFORK_RECORD(
    Comparison, "Comparison", result,
    "An experiment against the baseline, over the evals at which both have a graded attempt.") {
  field(&T::experiment, "experiment", "The name of the experiment.");
  field(&T::baseline, "baseline", "The name of the baseline.");
  field(&T::pairs, "pairs", "How many pairs of graded attempts have the same eval and number.");
  field(&T::wins, "wins", "The pairs in which only the experiment passed.");
  field(&T::losses, "losses", "The pairs in which only the baseline passed.");
  field(&T::difference, "difference",
        "The mean over the evals of the experiment's pass rate less the baseline's.");
  field(&T::interval, "interval", "The confidence interval of the difference on these evals.");
  field(&T::is_clear, "is_clear",
        "Whether there is a winner on these evals, whatever the attempts that were left out would "
        "give.");
  field(&T::conclusion, "conclusion", "The result on these evals, in words.");
  field(&T::clustered_interval, "clustered_interval",
        "The confidence interval on other tasks like these. It needs two evals.");
  field(&T::is_clear_clustered, "is_clear_clustered",
        "Whether there is a winner on other tasks like these.");
  field(&T::clustered_conclusion, "clustered_conclusion",
        "The result on other tasks like these, in words.");
  field(&T::evals, "evals", "How many evals were compared.");
  field(&T::differing_evals, "differing_evals",
        "The evals with different rates, from the greatest gain to the greatest loss.");
  field(&T::left_out, "left_out",
        "How many attempts the two left out at the evals that they share.");
  field(&T::difference_range, "difference_range",
        "The least and the greatest difference that those attempts could give.");
  field(&T::could_be_overturned, "could_be_overturned",
        "Whether the attempts that were left out could overturn the result.");
}

SANDFORK_RECORD(Run, "Run", result, "A run of experiments on evals.") {
  field(&T::id, "id", "The run's id.");
  field(&T::started, "started", "When it began.");
  field(&T::planned, "planned", "How many attempts it has when it is complete.");
  field(&T::baseline, "baseline", "The experiment that the others are compared with, if any.");
  field(
      &T::attempts, "attempts",
      "Its attempts, without the events, replies, patches and `setup` that `Runs.attempt` reads.");
  field(&summarize, "summaries", "The totals of each experiment.");
  field(&compare, "comparisons", "Each other experiment against the baseline.");
  field.omit(&T::plan);
}

SANDFORK_RECORD(JudgeOptions, "Judge", input,
                "The model that answers `Trial.judge` and `judge` checks.") {
  field(&T::model, "model", "The model's name.", {.flags = kPositional});
  field(&T::api_key, "api_key",
        "Default: `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`, to suit the model.",
        {.flags = kSensitive});
  field(&T::base_url, "base_url",
        "Default: `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, to suit the model.");
  field(&T::script, "script", "A script that answers in place of the model.");
  field(&T::prices, "prices", "Default: the prices of the experiment's model.");
}

SANDFORK_RECORD(Experiment, "Experiment", input,
                "An agent with a model. The fields are the keys of `experiments/NAME.toml`.") {
  field(&T::name, "name", "The name of the experiment.", {.flags = kRequired | kPositional});
  field(&T::agent, "agent", "The agent to run.", {.flags = kRequired | kPositional});
  field(&T::model, "model", "The model that the agent uses.");
  field(&T::environment, "environment",
        "An environment that replaces all of the project's, its network too.");
  field(&T::evals, "evals", "Patterns for the names of its evals. Default: all.");
  field(&T::attempts, "attempts", "How many attempts it makes at each eval.");
  field(&T::timeout, "timeout", "The time limit for all the turns of an attempt.");
  field(&T::early_exit, "early_exit", "Skips an eval's other attempts once one has passed.");
  field(&T::budget, "budget",
        "No attempt starts once this many US dollars are spent, or will be by those under way.");
  field(&T::judge, "judge", "The model that answers `judge` checks.");
  field(&T::retries, "retries", "How often an attempt is retried after an outage.");
  field(&T::revision, "revision",
        "A run is not resumed if this differs from the recorded revision, unless either is empty.");
  field.omit(&T::description, &T::masked_variables);
}

SANDFORK_RECORD(DefinedEval, "DefinedEval", input, "An eval that is a function.") {
  field(&T::name, "name", "The name of the eval.", {.flags = kRequired | kPositional});
  field(&T::run, "run", "The function that prompts the agent and checks its work.",
        {.flags = kRequired | kPositional});
  field(&T::workspace, "workspace", "A folder that the agent is given.");
  field(&T::tests, "tests", "A folder that only `Trial.fork` has.");
  field(&T::timeout, "timeout", "The time limit for all the turns of an attempt.");
  field(&T::carry, "carry",
        "The paths outside the workspace that `Trial.fork` takes from the agent. `/` is all.");
  field(&T::revision, "revision",
        "A run is not resumed if this differs from the recorded revision, unless either is empty.");
}

SANDFORK_RECORD(EvalOptions, "EvalOptions", options, "Which experiments are run on which evals.") {
  field(&T::experiments, "experiments",
        "The names of the experiments. Default: all in `experiments/`.");
  field(&T::defined_experiments, "defined_experiments",
        "Experiments that replace the files in `experiments/`.");
  field(&T::defined_evals, "defined_evals", "Evals that replace `evals/`.");
  field(&T::only, "only",
        "Patterns for the names of evals. One that starts with `!` leaves evals out.");
  field(&T::tasks, "tasks", "A folder of Harbor tasks, in place of `evals/`.");
  field(&T::baseline, "baseline", "The experiment that the others are compared with.");
  field(&T::parallel, "parallel", "How many attempts run at once.");
  field(&T::script, "script", "A script that answers in place of each experiment's model.");
  field(&T::replay, "replay", "A recording that answers in place of each experiment's model.");
  field(&T::record, "record", "A file to which the models' answers are added.");
  field(&T::on_attempt, "on_attempt", "Receives each attempt as it ends.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::project, &T::provider_named, &T::provider, &T::stop);
}

SANDFORK_RECORD(CheckOptions, "CheckOptions", options, "How a check counts.") {
  field(&T::weight, "weight", "Its share of the attempt's score. A check without one is a gate.");
  field(&T::at_least, "at_least", "The score that passes. Default: 1, and 0.5 for a judge.");
}

}  // namespace sandfork::description
