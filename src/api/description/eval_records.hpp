// Describes the options of evals, and the records of their runs. The fields of a result are also
// the keys of its stored JSON, unless they are `kNotStored`.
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
  MEMBER(snapshot, "The id of the snapshot from the end of the turn, if there is one.",
         kNullIfEmpty);
  MEMBER(state, "The state of the conversation at the end of the turn.");
  MEMBER(patch, "What the turn changed in the workspace.", kNotStored);
}

SANDFORK_RECORD(CheckResult, "CheckResult", result, "The result of one check of an attempt.") {
  MEMBER(label, "The name of the check.");
  MEMBER(verdict, "Its verdict, which is `errored` if the check could not be made.");
  MEMBER(score, "Its score, from 0 to 1 except for a task's reward.");
  MEMBER(weight,
         "Its share of the attempt's score. A check without one is a gate, which decides the "
         "verdict.");
  MEMBER(reason, "Why it has that verdict.");
  field(&T::out, "stdout", "The stdout of a `run` check, in an attempt from `Runs.attempt`.",
        kNotStored);
  field(&T::err, "stderr", "The stderr of a `run` check, in an attempt from `Runs.attempt`.",
        kNotStored);
  MEMBER(outside_changes,
         "The agent's changes outside the workspace with which this gate would have passed.");
  MEMBER(question, "What the judge was asked.", kOnlyInJson | kNullIfEmpty);
}

SANDFORK_RECORD(Attempt, "Attempt", result, "One experiment's try at one eval.") {
  MEMBER(run, "The id of its run.");
  MEMBER(experiment, "The name of the experiment.");
  MEMBER(eval, "The name of the eval.");
  MEMBER(number, "Which of the attempts at that eval it is, counted from 1.",
         {.json_key = "attempt"});
  MEMBER(agent, "The name of the agent.");
  MEMBER(model, "The name of the model.", kNullIfEmpty);
  MEMBER(verdict, "Its outcome.");
  MEMBER(reason, "Why it did not pass.", kNullIfEmpty);
  MEMBER(score, "The weighted score of its checks.");
  MEMBER(checks, "The results of its checks.");
  MEMBER(started, "When it began.");
  MEMBER(duration, "How long it took.");
  MEMBER(usage, "The tokens that the agent used.");
  MEMBER(scripted, kScriptedDoc);
  MEMBER(turns, "The agent's turns.");
  MEMBER(workspace, "The folder that the agent worked in.", kNullIfEmpty);
  MEMBER(changes, "The files that the agent changed, with paths relative to `workspace`.");
  MEMBER(patch, "The changes that git does not ignore, for `git apply`.", kNotStored);
  MEMBER(setup, "The manifest of what was installed, if the attempt got that far.",
         {.flags = kNullIfEmpty | kNotStored, .form = ValueForm::json_object});
  MEMBER(skills_installed, "The skills that the agent had.");
  MEMBER(skills_loaded, "The skills that the agent loaded.");
  MEMBER(base, "The snapshot that its sandbox was created from.", kNullIfEmpty);
  MEMBER(provider, "The provider on which its sandbox ran.", kNullIfEmpty);
  MEMBER(ended_by, "What ended the agent's work early. The attempt can pass all the same.");
  MEMBER(limits, "The limits of its sandbox.");
  MEMBER(flags, "Ways in which the agent may have swayed its checks.");
  MEMBER(left_out_of_patch, "What `patch` lacks. Empty if it has every change.", kNullIfEmpty);
  MEMBER(setup_output, "The output of a command that failed to set up the attempt or its grading.",
         kNotStored);
  MEMBER(total_usage, "`usage`, together with that of the judge and of earlier tries.", kNotStored);
  MEMBER(retried, "Why each earlier try errored.");
  MEMBER(earlier_verdict, "The verdict before it was graded again.");
  field(&T::is_regradable, "regradable", "Whether it can be graded again.", kOnlyInJson);
  MEMBER(judge_usage, "The tokens that the judge used.", kOnlyInJson);
  MEMBER(retried_usage, "The tokens that earlier tries used.", kOnlyInJson);
  MEMBER(early_exit, "Whether its experiment has `early_exit`.", kOnlyInJson);
  MEMBER(continued_from, "The snapshot that it carries on from.", kOnlyInJson | kNullIfEmpty);
  MEMBER(continued_attempt, "The attempt that took that snapshot.", kOnlyInJson | kNullIfEmpty);
  MEMBER(digests, "A hash of each part of its eval.", kOnlyInJson);
  field.omit(&T::ignored_patch);
}

SANDFORK_RECORD(ExperimentSummary, "ExperimentSummary", result,
                "The totals of one experiment. Only graded attempts count in the rates and the "
                "means. Confidence intervals are at 95%.") {
  MEMBER(name, "The name of the experiment.");
  MEMBER(passed, "How many attempts passed.");
  MEMBER(failed, "How many attempts failed.");
  MEMBER(errored, "How many attempts errored.");
  MEMBER(skipped, "How many attempts were skipped.");
  MEMBER(ungraded, "How many attempts had no check to grade them.");
  MEMBER(missing, "How many attempts were planned and never made.");
  MEMBER(left_out, "The sum of `errored`, `skipped`, `ungraded` and `missing`.");
  MEMBER(pass_rate, "The mean of the evals' own pass rates.");
  MEMBER(interval, "The confidence interval of the pass rate on these evals alone.",
         {.json_key = "ci95"});
  MEMBER(clustered_interval,
         "The confidence interval on other tasks like these. It needs two evals.",
         {.json_key = "clustered_ci95"});
  MEMBER(pass_rate_range,
         "The pass rate if the attempts that were left out had all failed, and had all passed.");
  MEMBER(evals, "How many evals have a graded attempt.");
  MEMBER(early_exit, "Whether the pass rate counts only each eval's first graded attempt.");
  MEMBER(counted, "How many attempts the pass rate counts.");
  MEMBER(counted_passed, "How many of the counted attempts passed.");
  MEMBER(k, "The fewest graded attempts that an eval has.");
  MEMBER(pass_at_k, "The chance that one of `k` attempts at an eval passes.");
  MEMBER(mean_score, "The mean score of the attempts.");
  MEMBER(mean_duration, "The mean duration of the attempts.");
  MEMBER(usage, "The tokens of all attempts, with their judges and their earlier tries.");
  MEMBER(skills_loaded, "For each skill, how many graded attempts loaded it.");
  MEMBER(scripted, kScriptedDoc);
  MEMBER(endings, "How many attempts ended early, by what ended them.");
  MEMBER(flagged_passes, "How many attempts passed and have `flags`.");
  MEMBER(retried, "How many attempts were retried after an error.");
  MEMBER(changed_verdicts, "How many verdicts changed in a regrade or a retry.");
}

SANDFORK_RECORD(EvalDifference, "EvalDifference", result,
                "The counted attempts at an eval on which an experiment and its baseline differ.") {
  MEMBER(eval, "The name of the eval.");
  MEMBER(passed, "How many of the experiment's attempts passed.");
  MEMBER(counted, "How many of the experiment's attempts count.");
  MEMBER(baseline_passed, "How many of the baseline's attempts passed.");
  MEMBER(baseline_counted, "How many of the baseline's attempts count.");
  MEMBER(difference, "The experiment's pass rate less the baseline's.");
}

SANDFORK_RECORD(
    Comparison, "Comparison", result,
    "An experiment against the baseline, over the evals at which both have a graded attempt.") {
  MEMBER(experiment, "The name of the experiment.");
  MEMBER(baseline, "The name of the baseline.");
  MEMBER(pairs, "How many pairs of graded attempts have the same eval and number.");
  MEMBER(wins, "The pairs in which only the experiment passed.");
  MEMBER(losses, "The pairs in which only the baseline passed.");
  MEMBER(difference, "The mean over the evals of the experiment's pass rate less the baseline's.");
  MEMBER(interval, "The confidence interval of the difference on these evals.",
         {.json_key = "ci95"});
  MEMBER(is_clear,
         "Whether there is a winner on these evals, whatever the attempts that were left out would "
         "give.",
         {.json_key = "clear"});
  MEMBER(conclusion, "The result on these evals, in words.");
  MEMBER(clustered_interval,
         "The confidence interval on other tasks like these. It needs two evals.",
         {.json_key = "clustered_ci95"});
  MEMBER(is_clear_clustered, "Whether there is a winner on other tasks like these.",
         {.json_key = "clustered_clear"});
  MEMBER(clustered_conclusion, "The result on other tasks like these, in words.");
  MEMBER(evals, "How many evals were compared.");
  MEMBER(differing_evals,
         "The evals with different rates, from the greatest gain to the greatest loss.");
  MEMBER(left_out, "How many attempts the two left out at the evals that they share.");
  MEMBER(difference_range, "The least and the greatest difference that those attempts could give.");
  MEMBER(could_be_overturned, "Whether the attempts that were left out could overturn the result.");
}

SANDFORK_RECORD(Run, "Run", result, "A run of experiments on evals.") {
  MEMBER(id, "The run's id.");
  MEMBER(started, "When it began.");
  MEMBER(planned, "How many attempts it has when it is complete.");
  MEMBER(baseline, "The experiment that the others are compared with, if any.");
  MEMBER(
      attempts,
      "Its attempts, without the events, replies, patches and `setup` that `Runs.attempt` reads.");
  field(&summarize, "summaries", "The totals of each experiment.");
  field(&compare, "comparisons", "Each other experiment against the baseline.");
  field.omit(&T::plan);
}

SANDFORK_RECORD(JudgeOptions, "Judge", input,
                "The model that answers `Trial.judge` and `judge` checks.") {
  MEMBER(model, "The model's name.", kPositional);
  MEMBER(api_key, "Default: `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`, to suit the model.",
         kSensitive);
  MEMBER(base_url, "Default: `ANTHROPIC_BASE_URL` or `OPENAI_BASE_URL`, to suit the model.");
  MEMBER(script, "A script that answers in place of the model.");
  MEMBER(prices, "Default: the prices of the experiment's model.");
}

SANDFORK_RECORD(Experiment, "Experiment", input,
                "An agent with a model. The fields are the keys of `experiments/NAME.toml`.") {
  MEMBER(name, "The name of the experiment.", kRequired | kPositional);
  MEMBER(agent, "The agent to run.", kRequired | kPositional);
  MEMBER(model, "The model that the agent uses.");
  MEMBER(environment, "An environment that replaces all of the project's, its network too.");
  MEMBER(evals, "Patterns for the names of its evals. Default: all.");
  MEMBER(attempts, "How many attempts it makes at each eval.");
  MEMBER(timeout, "The time limit for all the turns of an attempt.");
  MEMBER(early_exit, "Skips an eval's other attempts once one has passed.");
  MEMBER(budget,
         "No attempt starts once this many US dollars are spent, or will be by those under way.");
  MEMBER(judge, "The model that answers `judge` checks.");
  MEMBER(retries, "How often an attempt is retried after an outage.");
  MEMBER(
      revision,
      "A run is not resumed if this differs from the recorded revision, unless either is empty.");
  field.omit(&T::description, &T::masked_variables);
}

SANDFORK_RECORD(DefinedEval, "DefinedEval", input, "An eval that is a function.") {
  MEMBER(name, "The name of the eval.", kRequired | kPositional);
  MEMBER(run, "The function that prompts the agent and checks its work.", kRequired | kPositional);
  MEMBER(workspace, "A folder that the agent is given.");
  MEMBER(tests, "A folder that only `Trial.fork` has.");
  MEMBER(timeout, "The time limit for all the turns of an attempt.");
  MEMBER(carry,
         "The paths outside the workspace that `Trial.fork` takes from the agent. `/` is all.");
  MEMBER(
      revision,
      "A run is not resumed if this differs from the recorded revision, unless either is empty.");
}

SANDFORK_RECORD(EvalOptions, "EvalOptions", options, "Which experiments are run on which evals.") {
  MEMBER(experiments, "The names of the experiments. Default: all in `experiments/`.");
  MEMBER(defined_experiments, "Experiments that replace the files in `experiments/`.");
  MEMBER(defined_evals, "Evals that replace `evals/`.");
  MEMBER(only, "Patterns for the names of evals. One that starts with `!` leaves evals out.");
  MEMBER(tasks, "A folder of Harbor tasks, in place of `evals/`.");
  MEMBER(baseline, "The experiment that the others are compared with.");
  MEMBER(parallel, "How many attempts run at once.");
  MEMBER(script, "A script that answers in place of each experiment's model.");
  MEMBER(replay, "A recording that answers in place of each experiment's model.");
  MEMBER(record, "A file to which the models' answers are added.");
  MEMBER(on_attempt, "Receives each attempt as it ends.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::project, &T::provider_named, &T::provider, &T::stop);
}

SANDFORK_RECORD(CheckOptions, "CheckOptions", options, "How a check counts.") {
  MEMBER(weight, "Its share of the attempt's score. A check without one is a gate.");
  MEMBER(at_least, "The score that passes. Default: 1, and 0.5 for a judge.");
}

}  // namespace sandfork::description
