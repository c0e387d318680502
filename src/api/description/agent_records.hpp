// Describes the options of agents, and what an agent reports of a turn.
#pragma once

#include <sandfork/coding_agents.hpp>
#include <sandfork/remote_agents.hpp>

#include "api/description/sandbox_options.hpp"

namespace sandfork::description {

template <>
inline constexpr const char* kHandleName<Agent> = "Agent";
template <>
inline constexpr const char* kHandleName<Conversation> = "Conversation";
template <>
inline constexpr const char* kHandleName<FrameConverter> = "FrameConverter";
template <>
inline constexpr const char* kHandleName<TurnContext> = "TurnContext";

SANDFORK_ENUM(
    Ending, "Ending",
    "What ended a turn early. The last three lie outside the agent, and make the turn `errored`.",
    time, memory, disk, output, context, refusal, crash, exit_status, gave_up, unanswered, outage,
    fault, interrupted);
SANDFORK_ENUM(Event::Outcome, "EventOutcome", "How a tool call ended.", completed, failed,
              rejected);
SANDFORK_ENUM(Event::Role, "EventRole", "Who wrote a message.", assistant, user);
SANDFORK_ENUM(Event::Type, "EventType", "The kind of an event.", message, thinking,
              operation_started, operation_finished, skill_loaded, input_requested,
              context_injected, compaction, error);
SANDFORK_ENUM(Tool, "Tool", "What a tool does, whatever its agent calls it.", unknown, file_read,
              file_write, file_edit, shell, web_fetch, web_search, glob, grep, list_dir,
              agent_task);
SANDFORK_ENUM(TurnStatus, "TurnStatus", "How a turn ended.", completed, waiting, failed, errored);

// The documentation of fields that several records have.
inline constexpr const char* kGraceDoc =
    "How long a turn waits for commands that the agent left in the background.";
inline constexpr const char* kScriptedDoc =
    "Whether a script or a recording answered in place of the model.";

SANDFORK_RECORD(Event, "Event", value,
                "One thing that happened in a turn. Which fields count depends on `type`. A tool "
                "call is `operation.started`, with `id`, `name`, `tool` and `input`, and then "
                "`operation.finished`, with `id`, `outcome` and its output as `text`.") {
  MEMBER(type, "The kind of the event.", kRequired | kPositional);
  MEMBER(text, "The message, question or error, or a tool's output.", kPositional);
  MEMBER(role, "Who wrote a message.");
  MEMBER(id, "The id of a tool call or of a request for input.");
  MEMBER(name, "The name of a tool or of a skill.");
  MEMBER(tool, "What the tool does.");
  MEMBER(input, "The tool's input as a JSON value, which is usually an object.",
         {.form = ValueForm::json});
  MEMBER(outcome, "How a tool call ended.");
  MEMBER(options, "The answers that an `input.requested` offers.");
  MEMBER(time, "When sandfork learnt of the event.");
  MEMBER(is_optional,
         "For a question: the agent did not wait for the answer, so an empty one will do.");
}

SANDFORK_RECORD(TokenUsage, "TokenUsage", value,
                "The tokens that a model has used, and their cost.") {
  MEMBER(input_tokens,
         "The input tokens, without those that were read from a cache or written to one.");
  MEMBER(output_tokens, "The output tokens, including the reasoning tokens.");
  MEMBER(cache_read_tokens, "The tokens that were read from a cache.");
  MEMBER(cache_creation_tokens, "The tokens that were written to a cache.");
  MEMBER(reasoning_tokens, "The output tokens that were spent on reasoning.");
  MEMBER(requests, "The number of requests to the model.");
  MEMBER(cost_usd, "The cost at the prices that were given, or else as the agent reports it.");
}

SANDFORK_RECORD(Span, "Span", result,
                "A span of an OpenTelemetry trace. Its ids are in hexadecimal.") {
  MEMBER(trace_id, "The id of the trace.");
  MEMBER(id, "The id of the span.");
  MEMBER(parent_id, "The id of its parent span, if any.", kNullIfEmpty);
  MEMBER(name, "The name of the span.");
  MEMBER(start, "When it began.");
  MEMBER(end, "When it ended.");
  MEMBER(failed, "Whether its status is an error.");
  MEMBER(attributes, "Its attributes, as texts.");
}

SANDFORK_RECORD(Turn, "Turn", result, "All that followed one prompt or one set of answers.") {
  MEMBER(
      status,
      "`failed` is the agent's doing, as at a timeout. `errored` has a cause outside the agent.");
  MEMBER(reply, "What the agent said after its last tool call.", kNotStored);
  MEMBER(error, "Why the turn failed or errored. Empty if it did not.", kNotStored);
  MEMBER(events, "What the agent did, in order.", kNotStored);
  MEMBER(frames, "What the agent's program wrote, line by line.", kNotStored);
  MEMBER(usage, "The tokens of this turn alone.");
  MEMBER(spans, "The trace that the agent sent.", kNotStored);
  MEMBER(scripted, kScriptedDoc);
  MEMBER(timed_out, "Whether the turn reached its timeout.");
  MEMBER(duration, "How long the turn took.");
  MEMBER(ended_by, "What ended the turn before it was complete.", kDefaulted);
  field(&T::err, "stderr", "The start and the end of what the agent's program wrote to stderr.",
        kDefaulted | kNullIfEmpty);
  MEMBER(retry_after, "How long the model's API asked us to wait.", kOnlyInJson);
}

SANDFORK_RECORD(PreparedAgent, "PreparedAgent", result, "A template with an agent in it.") {
  MEMBER(snapshot, "The template.");
  MEMBER(setup, "The manifest of what was installed.", {.form = ValueForm::json_object});
}

SANDFORK_RECORD(Prices, "Prices", input, "A model's prices, in US dollars for a million tokens.") {
  MEMBER(input, "The price of input tokens.", kRequired | kPositional);
  MEMBER(output, "The price of output tokens.", kRequired | kPositional);
  MEMBER(cache_read, "The price of tokens that are read from a cache. Default: `input`.",
         kPositional);
  MEMBER(cache_creation, "The price of tokens that are written to a cache. Default: `input`.",
         kPositional);
}

SANDFORK_RECORD(ModelOptions, "Model", input, "A model, or a file that answers in its place.") {
  MEMBER(name, "The model's name. Default: the agent's own choice.", kPositional);
  MEMBER(reasoning_effort, "How much the model reasons. Default: the agent's own choice.");
  MEMBER(prices, "The prices from which the cost is computed.");
  MEMBER(script, "A script that answers in place of the model.");
  MEMBER(replay, "A recording that answers in place of the model.");
  MEMBER(record, "A file to which the model's answers are added, for `replay`.");
}

SANDFORK_RECORD(ConversationOptions, "ConversationOptions", options, "How a conversation starts.") {
  MEMBER(model, "The model to use.");
  MEMBER(resume, "The `state` of a conversation to carry on from, in a copy of its sandbox.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(TurnOptions, "TurnOptions", options, "How a turn is taken.") {
  MEMBER(timeout, "Kills the agent after this long, and makes the turn `failed`.");
  MEMBER(on_event, "Receives each event as it happens.");
  MEMBER(env, "Variables for the agent's process.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(McpServer, "McpServer", input,
                "An MCP server, which has either a `command` or a `url`.") {
  MEMBER(name, "The name by which the agent knows the server.", kRequired | kPositional);
  MEMBER(command, "A program that runs in the sandbox.");
  MEMBER(args, "The program's arguments.");
  MEMBER(env, "The program's variables, which the agent can read.", kSensitive);
  MEMBER(url, "A URL that is reached from the host, so `localhost` is the host's.", kSensitive);
  MEMBER(headers, "The headers for that URL, which stay on the host.", kSensitive);
}

SANDFORK_RECORD(RepoSkills, "RepoSkills", input,
                "Skills from a git repository. A local skill is given as its path.") {
  MEMBER(source, "`owner/name` on GitHub, or anything that `git clone` takes.",
         kRequired | kPositional);
  MEMBER(ref, "A tag, branch or commit. Default: the default branch.");
  MEMBER(skills, "The skills to install. Required if the repository has several.");
}

/// Lists the fields that the marketplaces of both claude-code and codex have.
template <class T, class Visit>
constexpr void marketplace_fields(FieldList<Visit>& field) {
  MEMBER(name, "The marketplace's name.", kRequired | kPositional);
  MEMBER(source, "A repository as for skills, or a folder of the project that starts with `./`.",
         kRequired | kPositional);
  MEMBER(ref, "A tag, branch or commit. Default: the default branch.");
}

SANDFORK_RECORD(CodexPlugin::Marketplace, "Marketplace", input, "A repository of plugins.") {
  marketplace_fields<T>(field);
  MEMBER(sparse, "Fetches only these paths. Only codex uses this.");
}

SANDFORK_RECORD(CodexPlugin, "Plugin", input, "A plugin of claude-code or codex.") {
  MEMBER(name, "The plugin's name.", kRequired | kPositional);
  MEMBER(marketplace, "The marketplace that has it.", kRequired | kPositional);
}

SANDFORK_RECORD(ClaudeCodePlugin::Marketplace, "ClaudeCodeMarketplace", input,
                "A repository of plugins for claude-code.") {
  marketplace_fields<T>(field);
}

SANDFORK_RECORD(ClaudeCodePlugin, "ClaudeCodePlugin", input, "A plugin of claude-code.") {
  MEMBER(name, "The plugin's name.", kRequired | kPositional);
  MEMBER(marketplace, "The marketplace that has it.", kRequired | kPositional);
}

/// Lists the first fields of each agent that sandfork installs.
template <class T, class Visit>
constexpr void install_fields(FieldList<Visit>& field) {
  MEMBER(project, "The folder that paths are relative to, and that holds `sandbox/skills/`.");
  MEMBER(version, "The exact version. Default: the one that this release is tested with.");
}

/// Lists the hooks of an agent that works in a sandbox.
template <class T, class Visit>
constexpr void hook_fields(FieldList<Visit>& field) {
  MEMBER(post_setup, "The hooks that run when a conversation starts.");
  MEMBER(pre_teardown, "The hooks that run when a conversation is closed.");
}

SANDFORK_RECORD(ClaudeCodeOptions, "ClaudeCodeOptions", options,
                "How claude-code is installed and run.") {
  install_fields<T>(field);
  MEMBER(api_key, "Default: `ANTHROPIC_API_KEY`, or another of its logins.");
  MEMBER(base_url, "Default: `ANTHROPIC_BASE_URL`. A third party's URL needs an `api_key` too.");
  MEMBER(mcp_servers, "The MCP servers that the agent can use.");
  MEMBER(skills, "The skills to install, as paths or from repositories.");
  MEMBER(plugins, "The plugins to install.");
  MEMBER(settings_file, "A file that becomes `~/.claude/settings.json`.");
  hook_fields<T>(field);
  MEMBER(background_grace, kGraceDoc);
}

SANDFORK_RECORD(CodexOptions, "CodexOptions", options, "How codex is installed and run.") {
  install_fields<T>(field);
  MEMBER(api_key, "Default: `CODEX_API_KEY`, or another of its logins.");
  MEMBER(base_url, "Default: `CODEX_BASE_URL`. A third party's URL needs an `api_key` too.");
  MEMBER(mcp_servers, "The MCP servers that the agent can use.");
  MEMBER(skills, "The skills to install, as paths or from repositories.");
  MEMBER(plugins, "The plugins to install.");
  MEMBER(config_file, "A file that becomes `~/.codex/config.toml`.");
  hook_fields<T>(field);
  MEMBER(background_grace, kGraceDoc);
}

SANDFORK_RECORD(BubOptions, "BubOptions", options, "How bub is installed and run.") {
  install_fields<T>(field);
  MEMBER(api_key, "Default: `BUB_API_KEY`.");
  MEMBER(api_base, "Default: `BUB_API_BASE`.");
  MEMBER(skills, "The skills to install, as paths or from repositories.");
  MEMBER(python_plugins, "The plugins to install, as requirements for pip.");
  hook_fields<T>(field);
  MEMBER(background_grace, kGraceDoc);
}

SANDFORK_RECORD(CommandAgentOptions, "CommandAgentOptions", options,
                "An agent that is a shell command.") {
  MEMBER(run, "The command. It gets each prompt on stdin, and its stdout is the reply.",
         kRequired | kPositional);
  hook_fields<T>(field);
}

SANDFORK_RECORD(ModelApi, "ModelApi", input,
                "How an agent reaches its model. The agent gets both variables, and the key stays "
                "on the host.") {
  MEMBER(key_variable, "The variable for the key, in the sandbox and on the host.",
         kRequired | kPositional);
  MEMBER(base_url_variable, "The variable for the base URL, in the sandbox and on the host.",
         kRequired | kPositional);
  MEMBER(default_base_url, "The base URL if the host does not set that variable.",
         kRequired | kPositional);
  MEMBER(key, "A key that wins over the host's variable.", kSensitive);
  MEMBER(base_url, "A base URL that wins over the host's variable.");
}

SANDFORK_RECORD(SandboxAgentOptions, "SandboxAgentOptions", options,
                "An agent of your own that works in a sandbox.") {
  MEMBER(name, "The agent's name.", kRequired | kPositional);
  MEMBER(send, "The function that takes a turn.", kRequired | kPositional);
  MEMBER(install, "The steps that install the agent, which are cached.");
  MEMBER(api, "How the agent reaches its model.");
  hook_fields<T>(field);
}

SANDFORK_RECORD(UiMessageStreamOptions, "UiMessageStreamOptions", options,
                "An agent behind an endpoint for the AI SDK's `useChat`.") {
  MEMBER(url, "The URL of the endpoint.", kRequired | kPositional);
  MEMBER(headers, "The headers of each request.");
  MEMBER(body, "Returns a JSON object, whose members are sent beside `messages`.");
}

}  // namespace sandfork::description
