// Describes the calls on agents and evals, and has `describe_calls`, which lists the whole API.
#pragma once

#include "api/description/eval_records.hpp"
#include "api/description/sandbox_calls.hpp"

namespace sandfork::description {

template <class Visit>
void describe_agent_calls(const CallList<Visit>& call) {
  call("claude_code_agent", &claude_code_agent, kWaits | kHost, {"options"},
       "Returns the claude-code agent.");
  call("codex_agent", &codex_agent, kWaits | kHost, {"options"}, "Returns the codex agent.");
  call("bub_agent", &bub_agent, kWaits | kHost, {"options"}, "Returns the bub agent.");
  call("command_agent", &command_agent, kWaits, {"options"},
       "Returns an agent that is a shell command.");
  call("ui_message_stream_agent", &ui_message_stream_agent, kWaits | kHost, {"options"},
       "Returns an agent behind an endpoint for the AI SDK's `useChat`.");
  call("define_sandbox_agent", &define_sandbox_agent, kWaits | kHost, {"options"},
       "Returns an agent of your own that works in a sandbox.");
  call("define_agent", &define_agent, kWaits, {"name", "send"},
       "Returns an agent of your own that needs no sandbox.");
  call("Agent.name", &Agent::name, kProperty, {"self"}, "The agent's name, such as `claude-code`.");
  call("Agent.prepare", &Agent::prepare, kWaits | kHost, {"self", "environment", "options"},
       "Returns the environment's template with the agent installed.");
  call("Agent.install", &Agent::install, kWaits | kHost, {"self", "sandbox", "options"},
       "Installs the agent in a sandbox that exists, and returns the manifest as JSON.");
  call("Agent.start", &start_conversation, kWaits | kHost, {"self", "sandbox", "options"},
       "Starts a conversation with the agent.");
  call("Conversation.send", &Conversation::send, kWaits | kExclusive, {"self", "prompt", "options"},
       "Gives the agent a prompt, and waits for the end of the turn.");
  call("Conversation.respond", &respond_by_id, kWaits | kExclusive, {"self", "answers", "options"},
       "Continues a turn that is `waiting`, with an answer for the `id` of each "
       "`input.requested`.");
  call("Conversation.start_over", &Conversation::start_over, kWaits | kExclusive, {"self"},
       "Makes the next prompt begin a new session of the agent, in the same sandbox.");
  call("Conversation.state", &Conversation::state, kExclusive, {"self"},
       "Returns a text for `resume`, to carry on from here in a fork of the sandbox. It holds no "
       "key.");
  call("Conversation.close", &Conversation::close, kWaits | kExclusive, {"self"},
       "Runs the `pre_teardown` hooks, once.");
  call("FrameConverter.new", &converter_for, kInternal, {"sdk"},
       "Returns a converter for the SDK `claude`, `codex` or `pi`.");
  call("FrameConverter.read_turn", &read_turn, kWaits | kExclusive, {"self", "frames", "on_event"},
       "Converts frames up to the end of a turn.");
  call(
      "turn_from_ai_sdk", +[](const Bytes& result) { return turn_from_ai_sdk(result.content); },
      kWaits, {"result"}, "Converts the result of the AI SDK's `generateText` or `streamText`.");
}

template <class Visit>
void describe_turn_context_calls(const CallList<Visit>& call) {
  call("TurnContext.prompt", &TurnContext::prompt, kProperty, {"self"},
       "The prompt of the turn. It is empty when there are `answers`.");
  call("TurnContext.answers", &answers_by_id, kProperty, {"self"},
       "After a turn that was `waiting`, the answer for the `id` of each `input.requested`.");
  call("TurnContext.sandbox", &sandbox_of_turn, kProperty, {"self"},
       "The agent's sandbox, if it has one.");
  call("TurnContext.model", &TurnContext::model, kProperty, {"self"},
       "The name of the model that was asked for.");
  call("TurnContext.reasoning_effort", &TurnContext::reasoning_effort, kProperty, {"self"},
       "The reasoning effort that was asked for.");
  call("TurnContext.env", &TurnContext::env, kProperty, {"self"},
       "The variables for the agent's process. They come from its `ModelApi`, and say where to "
       "send traces.");
  call(
      "TurnContext.stopped", +[](const TurnContext& turn) { return turn.stop.stop_requested(); },
      kProperty, {"self"},
      "Whether the turn's time is up or it was interrupted. Calls to sandboxes notice by "
      "themselves.");
  call("TurnContext.memory", &TurnContext::memory, kProperty, {"self"},
       "A text that the agent keeps from turn to turn.");
  call(
      "TurnContext.set_memory",
      +[](TurnContext& turn, const std::string& text) { turn.memory = text; }, kInternal,
      {"self", "memory"}, "Replaces `memory`.");
  call(
      "TurnContext.emit", +[](const TurnContext& turn, const Event& event) { turn.emit(event); },
      kWaits | kExclusive, {"self", "event"}, "Adds an event to the turn.");
  call(
      "TurnContext.keep_frame",
      +[](const TurnContext& turn, const std::string& line) { turn.keep_frame(line); }, kExclusive,
      {"self", "frame"}, "Adds a line that the agent's program wrote to the turn's `frames`.");
  call(
      "TurnContext.end_by", +[](TurnContext& turn, Ending ending) { turn.ended_by = ending; },
      kExclusive, {"self", "ending"},
      "Says what cut the turn short, which decides its status. An `outage` is retried.");
  call(
      "TurnContext.add_usage",
      +[](TurnContext& turn, const TokenUsage& usage) { turn.usage += usage; }, kExclusive,
      {"self", "usage"}, "Adds tokens to the turn's usage.");
  call("TurnContext.report", &TurnContext::report, kWaits | kInternal, {"self", "turn"},
       "Emits a whole turn, adds its usage, and returns its status.");
}

template <class Visit>
void describe_eval_calls(const CallList<Visit>& call) {
  call("run_evals",
       +[](const Environment& project, const EvalOptions& options) {
         return run_evals(in_project(project, options));
       },
       kWaits | kHost, {"project", "options"}, "Runs experiments on evals, and records the run.",
       {"experiments", "defined_experiments", "defined_evals"});
  call(
      "resume_evals",
      +[](const Environment& project, const std::string& run, const EvalOptions& options) {
        return resume_evals(run, in_project(project, options));
      },
      kWaits | kHost, {"project", "resume", "options"}, "Makes the attempts that a run lacks.");
  call(
      "regrade_evals",
      +[](const Environment& project, const std::string& run, const EvalOptions& options) {
        return regrade_evals(run, in_project(project, options));
      },
      kWaits | kHost, {"project", "regrade", "options"},
      "Runs the current checks on a run's snapshots, as a new run.");
  call("Runs.ids", kThrough<&runs_of, &Runs::ids>, kWaits, {"project"},
       "Lists the ids of the runs, oldest first.");
  call("Runs.read", kThrough<&runs_of, &Runs::read>, kWaits,
       {"project", {"run", ValueForm::plain, R"("")"}}, "Reads a run, by default the latest.");
  call("Runs.attempt", &whole_attempt, kWaits, {"project", "run", "experiment", "eval", "number"},
       "Reads all of one attempt, except its frames.");
  call("Runs.remove", kThrough<&runs_of, &Runs::remove>, kWaits, {"project", "run"},
       "Removes a run, with the snapshots that no other run has.");
  call("Runs.export_to", kThrough<&runs_of, &Runs::export_to>, kWaits | kHost,
       {"project", "run", "file", "options", {"with_env", ValueForm::plain, "false"}},
       "Writes a run's records and snapshots as one file. The values that were given as `env` are "
       "left out, unless `with_env` is set.");
  call("Runs.import_from", kThrough<&runs_of, &Runs::import_from>, kWaits | kHost,
       {"project", "file", "options"}, "Reads an exported run, and returns its id.");
  call("Runs.report", &report_of_run, kWaits, {"project", {"run", ValueForm::plain, R"("")"}},
       "Returns the page of `sandfork view`, as HTML that needs no other file.");
  call("Runs.junit", &junit_of_run, kWaits, {"project", {"run", ValueForm::plain, R"("")"}},
       "Returns JUnit XML with a test case for each attempt.");
}

template <class Visit>
void describe_trial_calls(const CallList<Visit>& call) {
  call("Trial.attempt", &Trial::attempt, kProperty | kExclusive, {"self"},
       "The record of the attempt so far, such as its `changes` and `usage`.");
  call(
      "Trial.sandbox", +[](const Trial& trial) { return Internals::view_of(trial.sandbox()); },
      kProperty, {"self"}, "The sandbox in which the agent works.");
  call(
      "Trial.stopped", +[](const Trial& trial) { return trial.stop().stop_requested(); }, kProperty,
      {"self"},
      "Whether the run was interrupted. Calls to sandboxes notice; your own loops must check "
      "this.");
  call("Trial.send", &send_in_trial, kWaits | kExclusive, {"self", "prompt", "answer"},
       "Gives the agent a turn. It returns nothing if the verdict is settled.");
  call("Trial.start_over", &Trial::start_over, kWaits | kExclusive, {"self"},
       "Makes the next prompt begin a new session of the agent, in the same sandbox.");
  call("Trial.fork", &Trial::fork, kWaits | kExclusive, {"self"},
       "Returns a sandbox to grade in. It has the prepared snapshot's files, the latest turn's "
       "workspace, and `/tests`.");
  call("Trial.check", &Trial::check, kWaits | kExclusive,
       {"self", "label", "score", "reason", "options"}, "Records a score from 0 to 1.");
  call("Trial.judge", &Trial::judge, kWaits | kExclusive, {"self", "question", "options"},
       "Records a check that the experiment's judge makes.");
}

/// Calls `visit(description, function)` for each call of the API.
template <class Visit>
void describe_calls(Visit& visit) {
  const CallList<Visit> call{visit};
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
