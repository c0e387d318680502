#include "agents/conversation/conversation_state.hpp"
#include "agents/install/installation.hpp"
#include "agents/install/mcp.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

agents::Part part_for(const PrepareStep& step) {
  if (step.text().empty())
    fail(ErrorCode::invalid_input, "a step of `install` has an empty command or revision");
  return {(step.callback() ? "callback " : "command ") + step.text(),
          [step](const agents::InstallTarget& site) {
            step.callback() ? step.callback()(site.sandbox())
                            : void(site.run("run " + quote(step.text()), step.text()));
          },
          step.nonce()};
}

}  // namespace

Agent agents::make_agent(Definition definition) {
  validate_name("agent", definition.name);
  validate_servers(definition.mcp_servers);
  for (const auto* hooks : {&definition.post_setup, &definition.pre_teardown}) {
    for (const Hook& hook : *hooks) {
      if (!hook.callback && hook.command.empty()) fail(ErrorCode::invalid_input, "a hook is empty");
      if (!hook.callback) validate_command(hook.command);
    }
  }
  return Agent(std::make_shared<const Definition>(std::move(definition)));
}

Agent define_sandbox_agent(SandboxAgentOptions options) {
  if (!options.send) fail(ErrorCode::invalid_input, "an agent needs a `send`");
  agents::Plan plan;
  for (const PrepareStep& step : options.install) plan.program.push_back(part_for(step));
  return agents::make_agent(
      {.name = std::move(options.name),
       .plan = [plan](const Provider&, const TaskOptions&) { return plan; },
       .api = std::move(options.api),
       .send = [send = std::move(options.send)](TurnContext& context,
                                                const auto&) { return send(context); },
       .post_setup = std::move(options.post_setup),
       .pre_teardown = std::move(options.pre_teardown)});
}

Agent define_agent(std::string name, SendTurn send) {
  if (!send) fail(ErrorCode::invalid_input, "an agent needs a `send`");
  return agents::make_agent({.name = std::move(name),
                             .send = [send = std::move(send)](TurnContext& context, const auto&) {
                               return send(context);
                             }});
}

Agent::Agent(std::shared_ptr<const agents::Definition> definition)
    : definition_(std::move(definition)) {}

const std::string& Agent::name() const { return definition_->name; }

bool Agent::needs_sandbox() const { return static_cast<bool>(definition_->plan); }

void Agent::check(const ModelOptions& model) const {
  agents::ModelSource::read(*definition_, model);
}

PreparedAgent Agent::prepare(const Environment& environment, const TaskOptions& options) const {
  const Provider& provider = environment.options().provider;
  return annotated(provider.name(), "agent.prepare", [&] {
    const agents::Installation installation(*definition_, provider, options);
    return PreparedAgent{installation.prepare(environment.options(), {}, options),
                         installation.manifest()};
  });
}

JsonText Agent::install(const Sandbox& sandbox, const TaskOptions& options) const {
  return annotated(sandbox.provider().name(), "agent.install", [&] {
    const agents::Installation installation(*definition_, sandbox.provider(), options);
    installation.install(sandbox, options);
    return installation.manifest();
  });
}

Conversation Agent::start(const Sandbox& sandbox, const ConversationOptions& options) const {
  return annotated(sandbox.provider().name(), "agent.start", [&] {
    Conversation conversation(
        std::make_unique<agents::ConversationState>(definition_, &sandbox, options));
    if (options.resume.empty()) conversation.dialogue_->set_up(options.stop);
    return conversation;
  });
}

Conversation Agent::start(const ConversationOptions& options) const {
  if (needs_sandbox()) fail(ErrorCode::invalid_input, name() + " needs a sandbox");
  return Conversation(std::make_unique<agents::ConversationState>(definition_, nullptr, options));
}

TurnStatus TurnContext::report(Turn turn) {
  usage += turn.usage;
  for (std::string& frame : turn.frames) keep_frame(std::move(frame));
  for (Event& event : turn.events) emit(std::move(event));
  ended_by = turn.ended_by;
  return turn.status;
}

Conversation::Conversation(std::unique_ptr<agents::ConversationState> dialogue)
    : dialogue_(std::move(dialogue)) {}
Conversation::Conversation(Conversation&& other) noexcept = default;
Conversation& Conversation::operator=(Conversation&& other) noexcept = default;
Conversation::~Conversation() = default;

Turn Conversation::send(const std::string& prompt, const TurnOptions& options) {
  return dialogue_->send(prompt, options);
}
Turn Conversation::respond(const std::vector<Answer>& answers, const TurnOptions& options) {
  return dialogue_->respond(answers, options);
}
void Conversation::start_over() { dialogue_->start_over(); }
std::string Conversation::state() const { return dialogue_->state(); }
void Conversation::close() { dialogue_->close(); }

}  // namespace sandfork
