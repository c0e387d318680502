// Implements the public `Agent`: defining one, checking it and installing it.
#include "agents/conversation/turn_access.hpp"
#include "agents/install/extensions.hpp"
#include "agents/install/installation.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

agents::InstallPart part_for(const PrepareStep& step) {
  if (step.text().empty()) fail_input("a step of `install` has an empty command or revision");
  return {(step.callback() ? "callback " : "command ") + step.text(),
          [step](const agents::InstallTarget& target) {
            step.callback() ? step.callback()(target.sandbox())
                            : void(target.run("run " + quote(step.text()), step.text()));
          },
          step.nonce()};
}

auto ignoring_skills(SendTurn send) {
  if (!send) fail_input("an agent needs a `send`");
  return [send = std::move(send)](TurnContext& context, const auto&) { return send(context); };
}

}  // namespace

Agent agents::make_agent(Definition definition) {
  validate_name("agent", definition.name);
  validate_servers(definition.mcp_servers);
  for (const auto* hooks : {&definition.post_setup, &definition.pre_teardown}) {
    for (const Hook& hook : *hooks) {
      if (!hook.callback && hook.command.empty()) fail_input("a hook is empty");
      if (!hook.callback) validate_command(hook.command);
    }
  }
  return Agent(std::make_shared<const Definition>(std::move(definition)));
}

Agent define_sandbox_agent(SandboxAgentOptions options) {
  agents::InstallPlan plan;
  for (const PrepareStep& step : options.install) plan.program.push_back(part_for(step));
  return agents::make_agent({.name = std::move(options.name),
                             .plan = [plan](const Provider&, const TaskOptions&) { return plan; },
                             .api = std::move(options.api),
                             .send = ignoring_skills(std::move(options.send)),
                             .post_setup = std::move(options.post_setup),
                             .pre_teardown = std::move(options.pre_teardown)});
}

Agent define_agent(std::string name, SendTurn send) {
  return agents::make_agent({.name = std::move(name), .send = ignoring_skills(std::move(send))});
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

}  // namespace sandfork
