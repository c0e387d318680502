// Agents, conversations with them, and the converters.
#include "agent_records.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "bind.hpp"

namespace sandfork {

BOOST_DESCRIBE_STRUCT(BubOptions, (),
                      (project, version, api_key, api_base, skills, python_plugins, post_setup,
                       pre_teardown, background_grace))
BOOST_DESCRIBE_STRUCT(ClaudeCodeOptions, (),
                      (project, version, api_key, base_url, mcp_servers, skills, plugins,
                       settings_file, post_setup, pre_teardown, background_grace))
BOOST_DESCRIBE_STRUCT(ClaudeCodePlugin, (), (marketplace, name))
BOOST_DESCRIBE_STRUCT(ClaudeCodePlugin::Marketplace, (), (name, source, ref))
BOOST_DESCRIBE_STRUCT(CodexOptions, (),
                      (project, version, api_key, base_url, mcp_servers, skills, plugins,
                       config_file, post_setup, pre_teardown, background_grace))
BOOST_DESCRIBE_STRUCT(CodexPlugin, (), (marketplace, name))
BOOST_DESCRIBE_STRUCT(CodexPlugin::Marketplace, (), (name, source, ref, sparse))
BOOST_DESCRIBE_STRUCT(CommandAgentOptions, (), (run, post_setup, pre_teardown))
BOOST_DESCRIBE_STRUCT(ConversationOptions, (), (model, resume))
BOOST_DESCRIBE_STRUCT(McpServer, (), (name, command, args, env, url, headers))
BOOST_DESCRIBE_STRUCT(ModelApi, (),
                      (key_variable, base_url_variable, default_base_url, key, base_url))
BOOST_DESCRIBE_STRUCT(RepoSkills, (), (source, ref, skills))
BOOST_DESCRIBE_STRUCT(SandboxAgentOptions, (), (name, install, api, send, post_setup, pre_teardown))
BOOST_DESCRIBE_STRUCT(TurnOptions, (), (timeout, on_event, env))
BOOST_DESCRIBE_STRUCT(UiMessageStreamOptions, (), (url, headers, body))

namespace python {

template <>
inline constexpr const char* kWrapper<Conversation> = "Conversation";
template <>
inline constexpr const char* kWrapper<FrameConverter> = "FrameConverter";
template <>
inline constexpr const char* kWrapper<TurnContext> = "TurnContext";

template <>
struct Convert<Hook> {
  static Hook from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    if (value.is_none()) refuse_type(name, "a command or a function", value);
    return from_python<PrepareStep::Callback>(value, name);
  }
};

template <>
struct Convert<Skill> {
  static Skill from(nb::handle value, const char* name) {
    if (nb::hasattr(value, "source")) return from_python<RepoSkills>(value, name);
    return LocalSkill{from_python<std::filesystem::path>(value, name)};
  }
};

template <>
struct Convert<PythonPlugin> {
  static PythonPlugin from(nb::handle value, const char* name) {
    return {from_python<std::string>(value, name)};
  }
};

/// The calls that the function makes end with the turn's timeout.
template <class Result, class Context>
  requires std::same_as<std::remove_const_t<Context>, TurnContext>
struct Convert<std::function<Result(Context&)>> {
  static std::function<Result(Context&)> from(nb::handle value, const char* name) {
    return [function = function_of(value, name), name](Context& given) {
      std::conditional_t<std::is_const_v<Context>, TurnContext, TurnContext&> context = given;
      Result result{};
      Call::call_back([&] {
        const StopScope scope(context.stop);
        const Lent lent(kWrapper<TurnContext>, &context);
        result = from_python<Result>(invoke(function, nb::make_tuple(lent.wrapper())), name);
      });
      return result;
    };
  }
};

namespace {

using Text = std::string;

/// A conversation must end before its sandbox, in whatever order Python drops the two.
std::shared_ptr<Conversation> start(const Agent& agent,
                                    const std::optional<std::shared_ptr<Sandbox>>& sandbox,
                                    const ConversationOptions& options) {
  struct Tied {
    std::shared_ptr<Sandbox> sandbox;
    Conversation conversation;
  };
  const auto tied = std::make_shared<Tied>(Tied{
      sandbox.value_or(nullptr), sandbox ? agent.start(**sandbox, options) : agent.start(options)});
  return {tied, &tied->conversation};
}

Turn respond(Conversation& conversation, const Env& by_id, const TurnOptions& options) {
  std::vector<Answer> answers;
  for (const auto& [id, text] : by_id) answers.push_back({id, text});
  return conversation.respond(answers, options);
}

void bind_conversations(Binder& module) {
  module.add("agent_start", &start, "self", "sandbox", "options");
  module.add("conversation_send", &Conversation::send, "self", "prompt", "options");
  module.add("conversation_respond", &respond, "self", "answers", "options");
  module.add("conversation_start_over", &Conversation::start_over, "self");
  module.add("conversation_close", &Conversation::close, "self");
  module.add_quick("conversation_state", &Conversation::state, "self");
}

template <auto member>
auto get(const TurnContext& context) {
  return context.*member;
}

Env answers_of(const TurnContext& context) {
  Env by_id;
  for (const Answer& answer : context.answers) by_id[answer.id] = answer.text;
  return by_id;
}

std::optional<std::shared_ptr<Sandbox>> sandbox_of(const TurnContext& context) {
  if (context.sandbox == nullptr) return std::nullopt;
  return Internals::view_of(*context.sandbox);
}

bool is_stopped(const TurnContext& context) { return context.stop.stop_requested(); }
void remember(TurnContext& context, const Text& memory) { context.memory = memory; }
void end_by(TurnContext& context, Ending ending) { context.ended_by = ending; }
void add_usage(TurnContext& context, const TokenUsage& usage) { context.usage += usage; }
void emit(const TurnContext& context, const Event& event) { context.emit(event); }
void keep_frame(const TurnContext& context, const Text& frame) { context.keep_frame(frame); }

void bind_turn_context(Binder& module) {
  module.add_quick("turn_prompt", &get<&TurnContext::prompt>, "self");
  module.add_quick("turn_model", &get<&TurnContext::model>, "self");
  module.add_quick("turn_reasoning_effort", &get<&TurnContext::reasoning_effort>, "self");
  module.add_quick("turn_env", &get<&TurnContext::env>, "self");
  module.add_quick("turn_memory", &get<&TurnContext::memory>, "self");
  module.add_quick("turn_answers", &answers_of, "self");
  module.add_quick("turn_sandbox", &sandbox_of, "self");
  module.add_quick("turn_is_stopped", &is_stopped, "self");
  module.add_quick("turn_remember", &remember, "self", "memory");
  module.add_quick("turn_end_by", &end_by, "self", "ending");
  module.add_quick("turn_add_usage", &add_usage, "self", "usage");
  module.add_quick("turn_keep_frame", &keep_frame, "self", "frame");
  module.add("turn_emit", &emit, "self", "event");
  module.add("turn_report", &TurnContext::report, "self", "turn");
}

std::shared_ptr<FrameConverter> make_converter(const Text& sdk) {
  if (sdk == "claude") return claude_sdk_converter();
  if (sdk == "codex") return codex_sdk_converter();
  if (sdk == "pi") return pi_agent_converter();
  fail(ErrorCode::invalid_input,
       "`sdk`: expected one of 'claude', 'codex', 'pi', not " + quote(sdk));
}

}  // namespace

void bind_agents(Binder& module) {
  module.add("claude_code_agent", &claude_code_agent, "options");
  module.add("codex_agent", &codex_agent, "options");
  module.add("bub_agent", &bub_agent, "options");
  module.add("command_agent", &command_agent, "options");
  module.add("ui_message_stream_agent", &ui_message_stream_agent, "options");
  module.add("define_sandbox_agent", &define_sandbox_agent, "options");
  module.add("define_agent", &define_agent, "name", "send");
  module.add_quick("agent_name", &Agent::name, "self");
  module.add("agent_prepare", &Agent::prepare, "self", "environment", "options");
  module.add("agent_install", &Agent::install, "self", "sandbox", "options");
  bind_conversations(module);
  bind_turn_context(module);
  module.add_quick("make_converter", &make_converter, "sdk");
  module.add("drive_frame_stream", &drive_frame_stream, "self", "frames", "on_event");
  module.add("turn_from_ai_sdk", &turn_from_ai_sdk, "result");
}

}  // namespace python
}  // namespace sandfork
