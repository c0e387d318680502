#include "agents/conversation/access.hpp"

#include "agents/install/mcp.hpp"
#include "api/values/key_name.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// An agent that has named none finds a script where the vendors' SDKs look.
std::vector<ModelApi> apis_of(const Definition& definition) {
  if (definition.api) return {*definition.api};
  return {{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}, {"OPENAI_API_KEY", "OPENAI_BASE_URL"}};
}

}  // namespace

ModelSource ModelSource::read(const Definition& definition, const ModelOptions& options) {
  if (!options.replay.empty() && !(options.script.empty() && options.record.empty()))
    fail(ErrorCode::invalid_input, "`replay` goes with neither `script` nor `record`");
  for (const std::string& text : {options.name, options.reasoning_effort}) {
    if (text.starts_with('-') || printable(text) != text)
      fail(ErrorCode::invalid_input, quote(text) + " is not the name of a model or of an effort");
  }
  if (!definition.plan && !(options.script.empty() && options.replay.empty()))
    fail(ErrorCode::invalid_input,
         definition.name + " has its own model, so no script or recording can answer for it");
  ModelSource source{.record = options.record};
  if (!options.script.empty()) source.script = Script::read(options.script);
  if (!options.replay.empty()) source.replay = Recording::read(options.replay);
  if (!source.is_scripted() && definition.api)
    source.real = route_to(definition.name, *definition.api, definition.logins);
  if (source.record.empty()) return source;
  if (!source.script && !source.real)
    fail(ErrorCode::invalid_input,
         "there is nothing to record: " + definition.name + " gets no model from sandfork");
  Recorder::require_writable(source.record);
  return source;
}

std::optional<Route> Access::open_model(const Definition& definition, const ModelSource& model,
                                        const std::string& prompt, Position& position) {
  if (!model.is_scripted()) return model.real;
  if (model.script) stand_in_.emplace(model.script->answerer(prompt));
  if (model.replay) stand_in_.emplace(model.replay->answerer(prompt, position));
  Route route{stand_in_.value().url()};  // NOLINT(*-unchecked-optional-access): it is scripted.
  for (const ModelApi& api : apis_of(definition))
    route.keys[api.key_variable] = random_id("unused");
  return route;
}

Access::Access(const Definition& definition, const ModelSource& model, const Sandbox& sandbox,
               const std::string& prompt, Position& position) {
  // Each route, and the variables that get its URL.
  std::vector<Route> routes;
  std::vector<std::vector<std::string>> url_variables;
  const auto add = [&](Route route, std::vector<std::string> variables) {
    routes.push_back(std::move(route));
    url_variables.push_back(std::move(variables));
  };
  const bool has_broker = sandbox.capabilities().supports(Capability::broker);
  if (!has_broker && (model.is_scripted() || !model.record.empty()))
    fail(ErrorCode::unsupported, "scripts and recordings need a provider that has the broker");

  const auto route = open_model(definition, model, prompt, position);
  if (has_broker && (route || !sandbox.info().secrets.empty()))
    watch_.emplace(sandbox, route ? route->url : "");
  if (route) {
    std::vector<std::string> variables;
    for (const ModelApi& api : apis_of(definition)) variables.push_back(api.base_url_variable);
    add(*route, variables);
    if (!model.record.empty())
      recorder_.emplace(sandbox, route->url, model.record, prompt, position);
  }
  if (has_broker) add({traces_.emplace(definition.spans).url()}, {kTracesVariable});
  for (std::size_t i = 0; i < definition.mcp_servers.size(); ++i) {
    const McpVariables server(definition.mcp_servers[i], i);
    env_.merge(server.plain_values());
    if (!definition.mcp_servers[i].url.empty()) add(server.route(), {server.url()});
  }

  if (has_broker) routes = loan_.emplace(sandbox.network().lend(routes)).routes();
  for (std::size_t i = 0; i < routes.size(); ++i) {
    for (const auto& [name, key] : routes[i].keys) env_.emplace(parse_key_name(name).variable, key);
    for (const std::string& name : url_variables[i]) env_[name] = routes[i].url;
  }
}

ModelWatch::Findings Access::findings() {
  loan_.reset();
  return watch_ ? watch_->finish() : ModelWatch::Findings();
}

void Access::finish(Turn& turn) {
  loan_.reset();
  if (traces_) turn.spans = traces_->spans();
  if (recorder_ && turn.status != TurnStatus::errored) recorder_->finish();
  if (stand_in_) stand_in_->require_all_answered();
}

}  // namespace sandfork::agents
