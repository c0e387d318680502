// Describes the calls on agents and evals, and has `describe_calls`, which lists the whole API.
#pragma once

#include "api/description/eval_records.hpp"
#include "api/description/sandbox_calls.hpp"

namespace sandfork::description {

template <class Visit>
void describe_agent_calls(Visit& call) {
  call({"claude_code_agent", kWaits | kHost, {"options"}, "Returns the claude-code agent."},
       &claude_code_agent);
  call({"codex_agent", kWaits | kHost, {"options"}, "Returns the codex agent."}, &codex_agent);
  call({"bub_agent", kWaits | kHost, {"options"}, "Returns the bub agent."}, &bub_agent);
  call({"command_agent", kWaits, {"options"}, "Returns an agent that is a shell command."},
       &command_agent);
  call({"ui_message_stream_agent",
        kWaits | kHost,
        {"options"},
        "Returns an agent behind an endpoint for the AI SDK's `useChat`."},
       &ui_message_stream_agent);
  call({"define_sandbox_agent",
        kWaits | kHost,
        {"options"},
        "Returns an agent of your own that works in a sandbox."},
       &define_sandbox_agent);
  call({"define_agent",
        kWaits,
        {"name", "send"},
        "Returns an agent of your own that needs no sandbox."},
       &define_agent);
  call({"Agent.name", kProperty, {"self"}, "The agent's name, such as `claude-code`."},
       &Agent::name);
  call({"Agent.prepare",
        kWaits | kHost,
        {"self", "environment", "options"},
        "Returns the environment's template with the agent installed."},
       &Agent::prepare);
  call({"Agent.install",
        kWaits | kHost,
        {"self", "sandbox", "options"},
        "Installs the agent in a sandbox that exists, and returns the manifest as JSON."},
       &Agent::install);
  call({"Agent.start",
        kWaits | kHost,
        {"self", "sandbox", "options"},
        "Starts a conversation with the agent."},
       &start_conversation);
  call({"Conversation.send",
        kWaits | kExclusive,
        {"self", "prompt", "options"},
        "Gives the agent a prompt, and waits for the end of the turn."},
       &Conversation::send);
  call({"Conversation.respond",
        kWaits | kExclusive,
        {"self", "answers", "options"},
        "Continues a turn that is `waiting`, with an answer for the `id` of each "
        "`input.requested`."},
       &respond_by_id);
  call({"Conversation.start_over",
        kWaits | kExclusive,
        {"self"},
        "Makes the next prompt begin a new session of the agent, in the same sandbox."},
       &Conversation::start_over);
  call({"Conversation.state",
        kExclusive,
        {"self"},
        "Returns a text for `resume`, to carry on from here in a fork of the sandbox. It holds no "
        "key."},
       &Conversation::state);
  call(
      {"Conversation.close", kWaits | kExclusive, {"self"}, "Runs the `pre_teardown` hooks, once."},
      &Conversation::close);
  call({"FrameConverter.new",
        kInternal,
        {"sdk"},
        "Returns a converter for the SDK `claude`, `codex` or `pi`."},
       &converter_for);
  call({"FrameConverter.read_turn",
        kWaits | kExclusive,
        {"self", "frames", "on_event"},
        "Converts frames up to the end of a turn."},
       &read_turn);
  call(
      {"turn_from_ai_sdk",
       kWaits,
       {"result"},
       "Converts the result of the AI SDK's `generateText` or `streamText`."},
      +[](const Bytes& result) { return turn_from_ai_sdk(result.content); });
}

template <class Visit>
void describe_turn_context_calls(Visit& call) {
  call({"TurnContext.prompt",
        kProperty,
        {"self"},
        "The prompt of the turn. It is empty when there are `answers`."},
       &TurnContext::prompt);
  call({"TurnContext.answers",
        kProperty,
        {"self"},
        "After a turn that was `waiting`, the answer for the `id` of each `input.requested`."},
       &answers_by_id);
  call({"TurnContext.sandbox", kProperty, {"self"}, "The agent's sandbox, if it has one."},
       &sandbox_of_turn);
  call({"TurnContext.model", kProperty, {"self"}, "The name of the model that was asked for."},
       &TurnContext::model);
  call({"TurnContext.reasoning_effort",
        kProperty,
        {"self"},
        "The reasoning effort that was asked for."},
       &TurnContext::reasoning_effort);
  call({"TurnContext.env",
        kProperty,
        {"self"},
        "The variables for the agent's process. They come from its `ModelApi`, and say where to "
        "send traces."},
       &TurnContext::env);
  call(
      {"TurnContext.stopped",
       kProperty,
       {"self"},
       "Whether the turn's time is up or it was interrupted. Calls to sandboxes notice by "
       "themselves."},
      +[](const TurnContext& turn) { return turn.stop.stop_requested(); });
  call(
      {"TurnContext.memory", kProperty, {"self"}, "A text that the agent keeps from turn to turn."},
      &TurnContext::memory);
  call(
      {"TurnContext.set_memory", kInternal, {"self", "memory"}, "Replaces `memory`."},
      +[](TurnContext& turn, const std::string& text) { turn.memory = text; });
  call(
      {"TurnContext.emit", kWaits | kExclusive, {"self", "event"}, "Adds an event to the turn."},
      +[](const TurnContext& turn, const Event& event) { turn.emit(event); });
  call(
      {"TurnContext.keep_frame",
       kExclusive,
       {"self", "frame"},
       "Adds a line that the agent's program wrote to the turn's `frames`."},
      +[](const TurnContext& turn, const std::string& line) { turn.keep_frame(line); });
  call(
      {"TurnContext.end_by",
       kExclusive,
       {"self", "ending"},
       "Says what cut the turn short, which decides its status. An `outage` is retried."},
      +[](TurnContext& turn, Ending ending) { turn.ended_by = ending; });
  call(
      {"TurnContext.add_usage", kExclusive, {"self", "usage"}, "Adds tokens to the turn's usage."},
      +[](TurnContext& turn, const TokenUsage& usage) { turn.usage += usage; });
  call({"TurnContext.report",
        kWaits | kInternal,
        {"self", "turn"},
        "Emits a whole turn, adds its usage, and returns its status."},
       &TurnContext::report);
}

template <class Visit>
void describe_eval_calls(Visit& call) {
  call(
      {"run_evals",
       kWaits | kHost,
       {"project", "options"},
       "Runs experiments on evals, and records the run.",
       {"experiments", "defined_experiments", "defined_evals"}},
      +[](const Environment& project, const EvalOptions& options) {
        return run_evals(in_project(project, options));
      });
  call(
      {"resume_evals",
       kWaits | kHost,
       {"project", "resume", "options"},
       "Makes the attempts that a run lacks."},
      +[](const Environment& project, const std::string& run, const EvalOptions& options) {
        return resume_evals(run, in_project(project, options));
      });
  call(
      {"regrade_evals",
       kWaits | kHost,
       {"project", "regrade", "options"},
       "Runs the current checks on a run's snapshots, as a new run."},
      +[](const Environment& project, const std::string& run, const EvalOptions& options) {
        return regrade_evals(run, in_project(project, options));
      });
  call({"Runs.ids", kWaits, {"project"}, "Lists the ids of the runs, oldest first."},
       kThrough<&runs_of, &Runs::ids>);
  call({"Runs.read",
        kWaits,
        {"project", {"run", ValueForm::plain, R"("")"}},
        "Reads a run, by default the latest."},
       kThrough<&runs_of, &Runs::read>);
  call({"Runs.attempt",
        kWaits,
        {"project", "run", "experiment", "eval", "number"},
        "Reads all of one attempt, except its frames."},
       &whole_attempt);
  call({"Runs.remove",
        kWaits,
        {"project", "run"},
        "Removes a run, with the snapshots that no other run has."},
       kThrough<&runs_of, &Runs::remove>);
  call({"Runs.export_to",
        kWaits | kHost,
        {"project", "run", "file", "options", {"with_env", ValueForm::plain, "false"}},
        "Writes a run's records and snapshots as one file. The values that were given as `env` are "
        "left out, unless `with_env` is set."},
       kThrough<&runs_of, &Runs::export_to>);
  call({"Runs.import_from",
        kWaits | kHost,
        {"project", "file", "options"},
        "Reads an exported run, and returns its id."},
       kThrough<&runs_of, &Runs::import_from>);
  call({"Runs.report",
        kWaits,
        {"project", {"run", ValueForm::plain, R"("")"}},
        "Returns the page of `sandfork view`, as HTML that needs no other file."},
       &report_of_run);
  call({"Runs.junit",
        kWaits,
        {"project", {"run", ValueForm::plain, R"("")"}},
        "Returns JUnit XML with a test case for each attempt."},
       &junit_of_run);
}

template <class Visit>
void describe_trial_calls(Visit& call) {
  call({"Trial.attempt",
        kProperty | kExclusive,
        {"self"},
        "The record of the attempt so far, such as its `changes` and `usage`."},
       &Trial::attempt);
  call(
      {"Trial.sandbox", kProperty, {"self"}, "The sandbox in which the agent works."},
      +[](const Trial& trial) { return Internals::view_of(trial.sandbox()); });
  call(
      {"Trial.stopped",
       kProperty,
       {"self"},
       "Whether the run was interrupted. Calls to sandboxes notice; your own loops must check "
       "this."},
      +[](const Trial& trial) { return trial.stop().stop_requested(); });
  call({"Trial.send",
        kWaits | kExclusive,
        {"self", "prompt", "answer"},
        "Gives the agent a turn. It returns nothing if the verdict is settled."},
       &send_in_trial);
  call({"Trial.start_over",
        kWaits | kExclusive,
        {"self"},
        "Makes the next prompt begin a new session of the agent, in the same sandbox."},
       &Trial::start_over);
  call({"Trial.fork",
        kWaits | kExclusive,
        {"self"},
        "Returns a sandbox to grade in. It has the prepared snapshot's files, the latest turn's "
        "workspace, and `/tests`."},
       &Trial::fork);
  call({"Trial.check",
        kWaits | kExclusive,
        {"self", "label", "score", "reason", "options"},
        "Records a score from 0 to 1."},
       &Trial::check);
  call({"Trial.judge",
        kWaits | kExclusive,
        {"self", "question", "options"},
        "Records a check that the experiment's judge makes."},
       &Trial::judge);
}

/// Calls `call(description, function)` for each call of the API.
template <class Visit>
void describe_calls(Visit& call) {
  describe_provider_calls(call);
  describe_environment_calls(call);
  describe_sandbox_calls(call);
  describe_network_calls(call);
  describe_file_calls(call);
  describe_process_calls(call);
  describe_agent_calls(call);
  describe_turn_context_calls(call);
  describe_eval_calls(call);
  describe_trial_calls(call);
}

}  // namespace sandfork::description
