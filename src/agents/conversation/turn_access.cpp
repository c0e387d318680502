#include "agents/conversation/turn_access.hpp"

#include <algorithm>

#include "agents/core/turn_ending.hpp"
#include "agents/install/extensions.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "api/values/destination.hpp"
#include "api/values/network_layout.hpp"
#include "api/values/network_values.hpp"
#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {
namespace {

/// An agent that names no API finds the mock model in the variables of the vendors' SDKs.
std::vector<ModelApi> apis_of(const Definition& definition) {
  if (definition.api) return {*definition.api};
  return {{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}, {"OPENAI_API_KEY", "OPENAI_BASE_URL"}};
}

/// No known client waits longer than this before a retry, unless the API asks it to.
constexpr auto kLongestPause = 70s;

bool asks_a_model(const BrokeredRequest& request) {
  const std::string url = without_query(request.url);
  // These suffixes are the paths of Gemini, Vertex and Bedrock.
  const auto ends = {"enerateContent",   "awPredict", "/converse",
                     "/converse-stream", "/invoke",   "/invoke-with-response-stream"};
  return request.method == "POST" &&
         (is_model_path(url) ||
          std::ranges::any_of(ends, [&](const char* end) { return url.ends_with(end); }));
}

/// Returns the whole response, or the events of a stream that may hold usage or an error. They are
/// left unparsed, so that only one at a time takes the memory of a parsed document.
std::vector<std::string_view> documents_in(const std::string& body) {
  if (trimmed(body).starts_with('{')) return {body};
  std::vector<std::string_view> events;
  for (const std::string_view line : split(body, '\n')) {
    const auto has = [&](std::string_view part) { return line.find(part) != std::string::npos; };
    if (line.starts_with("data:") && (has("_tokens\"") || has("\"error\"")))
      events.push_back(line.substr(line.find(':') + 1));
  }
  return events;
}

/// Whether the API has refused the user's key or account. Any other 4xx says that the agent's
/// request was wrong, and so does the refusal of a key that the agent made up.
bool is_denied(const BrokeredRequest& request) {
  const bool has_our_key = std::ranges::any_of(request.request_headers, [](const auto& header) {
    return header.second.ends_with(network::kPlaceholderSuffix);
  });
  const int status = request.status;
  return has_our_key && ((status >= 401 && status <= 403) || status == 429 || status >= 500 ||
                         request.response_body.find("credit balance") != std::string::npos);
}

/// `stream_error` is the error that a response with the status 200 ended in, or null.
std::optional<ModelWatch::Failure> failure_of(const BrokeredRequest& request,
                                              const Json& stream_error) {
  ModelWatch::Failure failure{.retry_after = http::retry_after(request.response_headers),
                              .time = std::chrono::system_clock::now()};
  if (request.status >= 400) {
    failure.what = "answered " + std::to_string(request.status);
    failure.ending = ending_of_api_failure(request.status, request.response_body);
    if (failure.ending == Ending::outage || (failure.ending == Ending::fault && is_denied(request)))
      return failure;
  } else if (stream_error.is_object()) {
    failure.what = "failed with " + quote(stream_error["message"].text());
    if (ending_of_api_failure(0, stream_error.dump()) == Ending::outage) return failure;
  } else if (!request.error.empty() && !request.abandoned) {
    failure.what = "could not be reached: " + printable(request.error);
    return failure;
  }
  return std::nullopt;
}

}  // namespace

ModelSource ModelSource::read(const Definition& definition, const ModelOptions& options) {
  if (!options.replay.empty() && !(options.script.empty() && options.record.empty()))
    fail_input("`replay` cannot be combined with `script` or `record`; remove one");
  for (const std::string& text : {options.name, options.reasoning_effort}) {
    if (text.starts_with('-') || printable(text) != text)
      fail_input(quote(text) + " is not the name of a model or of an effort");
  }
  if (!definition.plan && !(options.script.empty() && options.replay.empty()))
    fail_input(definition.name + " has its own model, so no script or recording can answer for it");
  ModelSource source{.record = options.record};
  if (!options.script.empty()) source.script = Script::read(options.script);
  if (!options.replay.empty()) source.replay = Recording::read(options.replay);
  if (!source.is_scripted() && definition.api)
    source.real = route_to(definition.name, *definition.api, definition.logins);
  if (source.record.empty()) return source;
  if (!source.script && !source.real)
    fail_input("there is nothing to record: " + definition.name + " gets no model from sandfork");
  ModelRecorder::require_writable(source.record);
  return source;
}

std::optional<Route> TurnAccess::open_model(const Definition& definition, const ModelSource& model,
                                            const std::string& prompt, TurnPosition& position) {
  if (!model.is_scripted()) return model.real;
  if (model.script) mock_model_.emplace(model.script->answerer(prompt));
  if (model.replay) mock_model_.emplace(model.replay->answerer(prompt, position));
  Route route{mock_model_.value().url()};  // NOLINT(*-unchecked-optional-access): it is scripted.
  for (const ModelApi& api : apis_of(definition))
    route.keys[api.key_variable] = random_id("unused");
  return route;
}

TurnAccess::TurnAccess(const Definition& definition, const ModelSource& model,
                       const Sandbox& sandbox, const std::string& prompt, TurnPosition& position) {
  // `url_variables[i]` names the variables that receive the URL of `routes[i]`.
  std::vector<Route> routes;
  std::vector<std::vector<std::string>> url_variables;
  const auto add = [&](Route route, std::vector<std::string> variables) {
    routes.push_back(std::move(route));
    url_variables.push_back(std::move(variables));
  };
  const bool has_broker = sandbox.capabilities().supports(Capability::broker);
  if (!has_broker && (model.is_scripted() || !model.record.empty()))
    fail(ErrorCode::unsupported,
         "scripts and recordings need a provider that has the broker, such as local");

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

  if (has_broker) routes = temporary_routes_.emplace(sandbox.network().lend(routes)).routes();
  for (std::size_t i = 0; i < routes.size(); ++i) {
    for (const auto& [name, key] : routes[i].keys) env_.emplace(parse_key_name(name).variable, key);
    for (const std::string& name : url_variables[i]) env_[name] = routes[i].url;
  }
}

ModelWatch::Findings TurnAccess::findings() {
  temporary_routes_.reset();
  return watch_ ? watch_->finish() : ModelWatch::Findings();
}

void TurnAccess::finish(Turn& turn) {
  temporary_routes_.reset();
  if (traces_) turn.spans = traces_->spans();
  if (recorder_ && turn.status != TurnStatus::errored) recorder_->finish();
  if (mock_model_) mock_model_->require_all_answered();
}

ModelWatch::ModelWatch(const Sandbox& sandbox, const std::string& base_url) : sandbox_(&sandbox) {
  if (!base_url.empty()) {
    // The broker shows the origin in its normal form.
    const BaseUrl base = BaseUrl::parse(without_query(base_url));
    prefix_ = base.origin + base.path + "/";
  }
  observation_ = sandbox.network().observe([this](const BrokeredRequest& each) { note(each); });
}

void ModelWatch::note(const BrokeredRequest& request) {
  if (!asks_a_model(request)) return;
  if (!prefix_.empty() && !(request.variable.empty() && request.url.starts_with(prefix_))) return;
  // The agent left before any answer, which says nothing about the API.
  if (request.status == 0 && request.abandoned) return;
  TokenUsage usage;
  Json stream_error;
  for (const std::string_view text : documents_in(request.response_body)) {
    const Json document = Json::parse(text);
    for (const Json& part : {document, document["message"], document["response"]}) {
      // A stream reports running totals.
      usage = at_least(usage, usage_on_the_wire(part["usage"]));
      if (part["error"].is_object()) stream_error = part["error"];
    }
  }
  usage.requests = usage.total_tokens() == 0 ? 0 : 1;
  findings_.usage += usage;
  findings_.failure = failure_of(request, stream_error);
}

ModelWatch::Findings ModelWatch::finish() {
  best_effort([&] {
    if (observation_ && sandbox_->info().secrets.empty()) {
      observation_->finish();
    } else {
      // A leftover process can keep a request with a secret open for ever, so wait only as long as
      // the broker takes to notice that a client has gone.
      sleep_for(500ms);
    }
  });
  observation_.reset();
  std::optional<Failure>& failure = findings_.failure;
  if (failure && std::chrono::system_clock::now() >
                     failure->time + failure->retry_after.value_or(0s) + kLongestPause)
    failure.reset();
  return findings_;
}

}  // namespace sandfork::agents
