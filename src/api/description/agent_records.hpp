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

SANDFORK_RECORD(Event, "Event", value,
                "One thing that happened in a turn. Which fields count depends on `type`. A tool "
                "call is `operation.started`, with `id`, `name`, `tool` and `input`, and then "
                "`operation.finished`, with `id`, `outcome` and its output as `text`.") {
  field(&T::type, "type", "The kind of the event.", {.flags = kRequired | kPositional});
  field(&T::text, "text", "The message, question or error, or a tool's output.",
        {.flags = kPositional});
  field(&T::role, "role", "Who wrote a message.");
  field(&T::id, "id", "The id of a tool call or of a request for input.");
  field(&T::name, "name", "The name of a tool or of a skill.");
  field(&T::tool, "tool", "What the tool does.");
  field(&T::input, "input", "The tool's input as a JSON value, which is usually an object.",
        {.form = ValueForm::json});
  field(&T::outcome, "outcome", "How a tool call ended.");
  field(&T::options, "options", "The answers that an `input.requested` offers.");
  field(&T::time, "time", "When sandfork learnt of the event.");
  field(&T::is_optional, "is_optional",
        "For a question: the agent did not wait for the answer, so an empty one will do.");
}

SANDFORK_RECORD(TokenUsage, "TokenUsage", value,
                "The tokens that a model has used, and their cost.") {
  field(&T::input_tokens, "input_tokens",
        "The input tokens, without those that were read from a cache or written to one.");
  field(&T::output_tokens, "output_tokens", "The output tokens, including the reasoning tokens.");
  field(&T::cache_read_tokens, "cache_read_tokens", "The tokens that were read from a cache.");
  field(&T::cache_creation_tokens, "cache_creation_tokens",
        "The tokens that were written to a cache.");
  field(&T::reasoning_tokens, "reasoning_tokens",
        "The output tokens that were spent on reasoning.");
  field(&T::requests, "requests", "The number of requests to the model.");
  field(&T::cost_usd, "cost_usd",
        "The cost at the prices that were given, or else as the agent reports it.");
}

SANDFORK_RECORD(Span, "Span", result,
                "A span of an OpenTelemetry trace. Its ids are in hexadecimal.") {
  field(&T::trace_id, "trace_id", "The id of the trace.");
  field(&T::id, "id", "The id of the span.");
  field(&T::parent_id, "parent_id", "The id of its parent span, if any.");
  field(&T::name, "name", "The name of the span.");
  field(&T::start, "start", "When it began.");
  field(&T::end, "end", "When it ended.");
  field(&T::failed, "failed", "Whether its status is an error.");
  field(&T::attributes, "attributes", "Its attributes, as texts.");
}

SANDFORK_RECORD(Turn, "Turn", result, "All that followed one prompt or one set of answers.") {
  field(&T::status, "status",
        "`failed` is the agent's doing, as at a timeout. `errored` has a cause outside the agent.");
  field(&T::reply, "reply", "What the agent said after its last tool call.");
  field(&T::error, "error", "Why the turn failed or errored. Empty if it did not.");
  field(&T::events, "events", "What the agent did, in order.");
  field(&T::frames, "frames", "What the agent's program wrote, line by line.");
  field(&T::usage, "usage", "The tokens of this turn alone.");
  field(&T::spans, "spans", "The trace that the agent sent.");
  field(&T::scripted, "scripted",
        "Whether a script or a recording answered in place of the model.");
  field(&T::timed_out, "timed_out", "Whether the turn reached its timeout.");
  field(&T::duration, "duration", "How long the turn took.");
  field(&T::ended_by, "ended_by", "What ended the turn before it was complete.",
        {.flags = kDefaulted});
  field(&T::err, "stderr", "The start and the end of what the agent's program wrote to stderr.",
        {.flags = kDefaulted});
  field.omit(&T::retry_after);
}

SANDFORK_RECORD(PreparedAgent, "PreparedAgent", result, "A template with an agent in it.") {
  field(&T::snapshot, "snapshot", "The template.");
  field(&T::setup, "setup", "The manifest of what was installed.",
        {.form = ValueForm::json_object});
}

SANDFORK_RECORD(Prices, "Prices", input, "A model's prices, in US dollars for a million tokens.") {
  field(&T::input, "input", "The price of input tokens.", {.flags = kRequired | kPositional});
  field(&T::output, "output", "The price of output tokens.", {.flags = kRequired | kPositional});
  field(&T::cache_read, "cache_read",
        "The price of tokens that are read from a cache. Default: `input`.",
        {.flags = kPositional});
  field(&T::cache_creation, "cache_creation",
        "The price of tokens that are written to a cache. Default: `input`.",
        {.flags = kPositional});
}

SANDFORK_RECORD(ModelOptions, "Model", input, "A model, or a file that answers in its place.") {
  field(&T::name, "name", "The model's name. Default: the agent's own choice.",
        {.flags = kPositional});
  field(&T::reasoning_effort, "reasoning_effort",
        "How much the model reasons. Default: the agent's own choice.");
  field(&T::prices, "prices", "The prices from which the cost is computed.");
  field(&T::script, "script", "A script that answers in place of the model.");
  field(&T::replay, "replay", "A recording that answers in place of the model.");
  field(&T::record, "record", "A file to which the model's answers are added, for `replay`.");
}

SANDFORK_RECORD(ConversationOptions, "ConversationOptions", options, "How a conversation starts.") {
  field(&T::model, "model", "The model to use.");
  field(&T::resume, "resume",
        "The `state` of a conversation to carry on from, in a copy of its sandbox.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(TurnOptions, "TurnOptions", options, "How a turn is taken.") {
  field(&T::timeout, "timeout", "Kills the agent after this long, and makes the turn `failed`.");
  field(&T::on_event, "on_event", "Receives each event as it happens.");
  field(&T::env, "env", "Variables for the agent's process.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(McpServer, "McpServer", input,
                "An MCP server, which has either a `command` or a `url`.") {
  field(&T::name, "name", "The name by which the agent knows the server.",
        {.flags = kRequired | kPositional});
  field(&T::command, "command", "A program that runs in the sandbox.");
  field(&T::args, "args", "The program's arguments.");
  field(&T::env, "env", "The program's variables, which the agent can read.",
        {.flags = kSensitive});
  field(&T::url, "url", "A URL that is reached from the host, so `localhost` is the host's.",
        {.flags = kSensitive});
  field(&T::headers, "headers", "The headers for that URL, which stay on the host.",
        {.flags = kSensitive});
}

SANDFORK_RECORD(RepoSkills, "RepoSkills", input,
                "Skills from a git repository. A local skill is given as its path.") {
  field(&T::source, "source", "`owner/name` on GitHub, or anything that `git clone` takes.",
        {.flags = kRequired | kPositional});
  field(&T::ref, "ref", "A tag, branch or commit. Default: the default branch.");
  field(&T::skills, "skills", "The skills to install. Required if the repository has several.");
}

SANDFORK_RECORD(CodexPlugin::Marketplace, "Marketplace", input, "A repository of plugins.") {
  field(&T::name, "name", "The marketplace's name.", {.flags = kRequired | kPositional});
  field(&T::source, "source",
        "A repository as for skills, or a folder of the project that starts with `./`.",
        {.flags = kRequired | kPositional});
  field(&T::ref, "ref", "A tag, branch or commit. Default: the default branch.");
  field(&T::sparse, "sparse", "Fetches only these paths. Only codex uses this.");
}

SANDFORK_RECORD(CodexPlugin, "Plugin", input, "A plugin of claude-code or codex.") {
  field(&T::name, "name", "The plugin's name.", {.flags = kRequired | kPositional});
  field(&T::marketplace, "marketplace", "The marketplace that has it.",
        {.flags = kRequired | kPositional});
}

SANDFORK_RECORD(ClaudeCodePlugin::Marketplace, "ClaudeCodeMarketplace", input,
                "A repository of plugins for claude-code.") {
  field(&T::name, "name", "The marketplace's name.", {.flags = kRequired | kPositional});
  field(&T::source, "source",
        "A repository as for skills, or a folder of the project that starts with `./`.",
        {.flags = kRequired | kPositional});
  field(&T::ref, "ref", "A tag, branch or commit. Default: the default branch.");
}

SANDFORK_RECORD(ClaudeCodePlugin, "ClaudeCodePlugin", input, "A plugin of claude-code.") {
  field(&T::name, "name", "The plugin's name.", {.flags = kRequired | kPositional});
  field(&T::marketplace, "marketplace", "The marketplace that has it.",
        {.flags = kRequired | kPositional});
}

SANDFORK_RECORD(ClaudeCodeOptions, "ClaudeCodeOptions", options,
                "How claude-code is installed and run.") {
  field(&T::project, "project",
        "The folder that paths are relative to, and that holds `sandbox/skills/`.");
  field(&T::version, "version",
        "The exact version. Default: the one that this release is tested with.");
  field(&T::api_key, "api_key", "Default: `ANTHROPIC_API_KEY`, or another of its logins.");
  field(&T::base_url, "base_url",
        "Default: `ANTHROPIC_BASE_URL`. A third party's URL needs an `api_key` too.");
  field(&T::mcp_servers, "mcp_servers", "The MCP servers that the agent can use.");
  field(&T::skills, "skills", "The skills to install, as paths or from repositories.");
  field(&T::plugins, "plugins", "The plugins to install.");
  field(&T::settings_file, "settings_file", "A file that becomes `~/.claude/settings.json`.");
  field(&T::post_setup, "post_setup", "The hooks that run when a conversation starts.");
  field(&T::pre_teardown, "pre_teardown", "The hooks that run when a conversation is closed.");
  field(&T::background_grace, "background_grace",
        "How long a turn waits for commands that the agent left in the background.");
}

SANDFORK_RECORD(CodexOptions, "CodexOptions", options, "How codex is installed and run.") {
  field(&T::project, "project",
        "The folder that paths are relative to, and that holds `sandbox/skills/`.");
  field(&T::version, "version",
        "The exact version. Default: the one that this release is tested with.");
  field(&T::api_key, "api_key", "Default: `CODEX_API_KEY`, or another of its logins.");
  field(&T::base_url, "base_url",
        "Default: `CODEX_BASE_URL`. A third party's URL needs an `api_key` too.");
  field(&T::mcp_servers, "mcp_servers", "The MCP servers that the agent can use.");
  field(&T::skills, "skills", "The skills to install, as paths or from repositories.");
  field(&T::plugins, "plugins", "The plugins to install.");
  field(&T::config_file, "config_file", "A file that becomes `~/.codex/config.toml`.");
  field(&T::post_setup, "post_setup", "The hooks that run when a conversation starts.");
  field(&T::pre_teardown, "pre_teardown", "The hooks that run when a conversation is closed.");
  field(&T::background_grace, "background_grace",
        "How long a turn waits for commands that the agent left in the background.");
}

SANDFORK_RECORD(BubOptions, "BubOptions", options, "How bub is installed and run.") {
  field(&T::project, "project",
        "The folder that paths are relative to, and that holds `sandbox/skills/`.");
  field(&T::version, "version",
        "The exact version. Default: the one that this release is tested with.");
  field(&T::api_key, "api_key", "Default: `BUB_API_KEY`.");
  field(&T::api_base, "api_base", "Default: `BUB_API_BASE`.");
  field(&T::skills, "skills", "The skills to install, as paths or from repositories.");
  field(&T::python_plugins, "python_plugins", "The plugins to install, as requirements for pip.");
  field(&T::post_setup, "post_setup", "The hooks that run when a conversation starts.");
  field(&T::pre_teardown, "pre_teardown", "The hooks that run when a conversation is closed.");
  field(&T::background_grace, "background_grace",
        "How long a turn waits for commands that the agent left in the background.");
}

SANDFORK_RECORD(CommandAgentOptions, "CommandAgentOptions", options,
                "An agent that is a shell command.") {
  field(&T::run, "run", "The command. It gets each prompt on stdin, and its stdout is the reply.",
        {.flags = kRequired | kPositional});
  field(&T::post_setup, "post_setup", "The hooks that run when a conversation starts.");
  field(&T::pre_teardown, "pre_teardown", "The hooks that run when a conversation is closed.");
}

SANDFORK_RECORD(ModelApi, "ModelApi", input,
                "How an agent reaches its model. The agent gets both variables, and the key stays "
                "on the host.") {
  field(&T::key_variable, "key_variable",
        "The variable for the key, in the sandbox and on the host.",
        {.flags = kRequired | kPositional});
  field(&T::base_url_variable, "base_url_variable",
        "The variable for the base URL, in the sandbox and on the host.",
        {.flags = kRequired | kPositional});
  field(&T::default_base_url, "default_base_url",
        "The base URL if the host does not set that variable.", {.flags = kRequired | kPositional});
  field(&T::key, "key", "A key that wins over the host's variable.", {.flags = kSensitive});
  field(&T::base_url, "base_url", "A base URL that wins over the host's variable.");
}

SANDFORK_RECORD(SandboxAgentOptions, "SandboxAgentOptions", options,
                "An agent of your own that works in a sandbox.") {
  field(&T::name, "name", "The agent's name.", {.flags = kRequired | kPositional});
  field(&T::send, "send", "The function that takes a turn.", {.flags = kRequired | kPositional});
  field(&T::install, "install", "The steps that install the agent, which are cached.");
  field(&T::api, "api", "How the agent reaches its model.");
  field(&T::post_setup, "post_setup", "The hooks that run when a conversation starts.");
  field(&T::pre_teardown, "pre_teardown", "The hooks that run when a conversation is closed.");
}

SANDFORK_RECORD(UiMessageStreamOptions, "UiMessageStreamOptions", options,
                "An agent behind an endpoint for the AI SDK's `useChat`.") {
  field(&T::url, "url", "The URL of the endpoint.", {.flags = kRequired | kPositional});
  field(&T::headers, "headers", "The headers of each request.");
  field(&T::body, "body", "Returns a JSON object, whose members are sent beside `messages`.");
}

}  // namespace sandfork::description
