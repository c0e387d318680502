#include <algorithm>

#include "apps/e2b_server/egress.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/paging.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "apps/e2b_server/router.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/http/query.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

using AtDeadline = Expiry::Action;

std::chrono::seconds timeout_in(const Fields& request, const std::string& name = "timeout") {
  return std::chrono::seconds(request.count(name, 0, kMaxTimeout.count())
                                  .value_or(static_cast<std::uint64_t>(kDefaultTimeout.count())));
}

Json identity(const Lease& lease) {
  return Json::object({{"sandboxID", lease.id},
                       {"templateID", lease.terms.template_id},
                       {"alias", or_null(lease.terms.alias)},
                       {"clientID", "sandfork"},
                       {"envdVersion", kEnvdVersion}});
}

Json access_to(const Lease& lease, const Services& services) {
  const Json traffic_token = lease.terms.has_public_ports() ? Json() : lease.traffic_token;
  return identity(lease)
      .with({{"envdAccessToken", lease.token},
             {"trafficAccessToken", traffic_token},
             {"domain", services.domain}})
      .compact();
}

Json summary(const Lease& lease, const SandboxInfo& info) {
  return identity(lease)
      .with(size_of(info.limits).members())
      .with({{"startedAt", timestamp(lease.started)},
             {"endAt", timestamp(lease.deadline)},
             {"metadata", lease.terms.metadata},
             {"state", lease.is_running(info) ? "running" : "paused"}})
      .compact()
      // A paused sandbox is kept for good. The Python SDK needs these said.
      .with({{"pausedRetentionSeconds", Json()}, {"expiresAt", Json()}});
}

Terms terms_in(const Fields& request, const Origin& origin) {
  constexpr std::size_t kMaxMetadata = std::size_t{64} << 10U;
  request.require_unused({"volumeMounts", "iam", "pausedRetentionSeconds"});
  if (request.has("mcp")) reject_unsupported("E2B's MCP gateway");
  const Fields network = request.object("network");
  Terms terms{
      .template_id = origin.template_id,
      .alias = origin.alias,
      .metadata = request.pairs("metadata"),
      .network = Json::object({{"allowOut", network.json()["allowOut"]},
                               {"denyOut", network.json()["denyOut"]},
                               {"allowPublicTraffic", network.flag("allowPublicTraffic")},
                               {"maskRequestHost", or_null(network.text("maskRequestHost"))}})
                     .compact(),
      .has_internet = request.flag("allow_internet_access"),
      .resumes_on_use = request.object("autoResume").flag("enabled") == true,
      .startup = origin.startup,
      .project_network = origin.project_network};
  if (Json(terms.metadata).dump().size() > kMaxMetadata)
    reject(400, "metadata can have at most 64 KiB");
  if (!is_alphanumeric(network.text("maskRequestHost"), ".-_:[]${}"))
    reject(400, "maskRequestHost must be a host, with a port or ${PORT} if you like");
  if (request.flag("autoPause") == true)
    terms.at_deadline =
        request.flag("autoPauseMemory") == false ? AtDeadline::stop : AtDeadline::pause;
  return terms;
}

LeaseView open_session(const Call& call, const Fields& request, const Origin& origin, Terms terms,
                       const NetworkPolicy& policy) {
  OpenOptions options{.from = origin.snapshot,
                      .env = request.pairs("envVars"),
                      .host_ports = std::vector<HostPort>(),
                      .limits = limits_in(request),
                      .stop = call.exchange->stop()};
  options.on_progress = [&call](const Progress& progress) {
    if (progress.kind == Progress::Kind::notice) call.log(progress.text);
  };
  if (origin.startup.takes_time())
    reject_unsupported("a session from a template with a start command");
  if (origin.image && origin.template_id != kBaseTemplate)
    reject(400, "a session starts from the project's template or from a snapshot, not an image");
  // Old SDKs ask for the internet whenever their caller says nothing.
  if (policy != NetworkPolicy{NetworkMode::allow_all}) options.network = policy;
  terms.project_network = call.leases->bound_for(terms);
  if (terms.at_deadline == AtDeadline::destroy) terms.at_deadline = AtDeadline::stop;
  const std::string session = terms.metadata.at(kSessionKey);
  return call.leases->open_session({.terms = std::move(terms)}, call.environment, session, options,
                                   timeout_in(request));
}

void create(const Call& call) {
  const Fields request = call.exchange->fields();
  const std::string wanted = request.text("templateID");
  const Origin origin = call.templates->resolve(wanted.empty() ? kBaseTemplate : wanted);
  const Terms terms = terms_in(request, origin);
  const NetworkPolicy policy = to_policy(request.object("network"), terms.has_internet != false);
  require_overlap(policy, call.leases->bound_for(terms));
  const std::string request_key = call.exchange->header("idempotency-key");
  const LeaseView lease =
      terms.metadata.contains(kSessionKey)
          ? open_session(call, request, origin, terms, policy)
          : call.leases->create(
                {.claim = request_key.empty() ? "" : "request " + digest_of(request_key),
                 .terms = terms},
                {.image = origin.image,
                 .from = origin.snapshot,
                 .env = request.pairs("envVars"),
                 .network = policy,
                 // What a snapshot of the store was granted is not for clients.
                 .host_ports = std::vector<HostPort>(),
                 .secrets = std::vector<Secret>(),
                 .limits = limits_in(request),
                 .stop = call.exchange->stop()},
                timeout_in(request));
  call.exchange->sandbox_id = lease->id;
  call.exchange->reply(201, access_to(*lease, call));
}

void fork(const Call& call) {
  const Fields request = call.exchange->fields();
  const std::uint64_t count = request.count("count", 1, kMaxForks).value_or(1);
  const std::chrono::seconds timeout = timeout_in(request);
  const LeaseView source = call.leases->get(call.parts[0]);
  Terms terms = source->terms;
  if (source->is_session()) {
    terms.metadata.erase(kSessionKey);
    terms.at_deadline = AtDeadline::destroy;
  }
  const Sandbox sandbox = call.leases->sandbox_of(*source);
  const NetworkPolicy policy = sandbox.info().network;
  const Snapshot instant = sandbox.snapshot();
  const ScopeGuard tidy([&] { call.provider.delete_snapshot(instant); });
  std::vector<Json> results;
  while (results.size() < count) {
    try {
      const LeaseView made = call.leases->create(
          {.terms = terms}, {.from = instant, .network = policy, .stop = call.exchange->stop()},
          timeout);
      results.push_back(Json::object({{"sandbox", access_to(*made, call)}}));
    } catch (const std::exception&) {
      results.push_back(Json::object({{"error", current_rejection().to_json()}}));
    }
  }
  call.exchange->reply(201, results);
}

void inspect(const Call& call) {
  const LeaseView lease = call.leases->get(call.parts[0]);
  const Terms& terms = lease->terms;
  const Json lifecycle =
      Json::object({{"onTimeout", terms.at_deadline == AtDeadline::destroy ? "kill" : "pause"},
                    {"autoResume", terms.resumes_on_use}});
  const Json details = access_to(*lease, call)
                           .with({{"allowInternetAccess", terms.has_internet},
                                  {"network", terms.network},
                                  {"lifecycle", lifecycle}});
  const SandboxInfo info = call.leases->sandbox_of(*lease).info();
  call.exchange->reply(200, summary(*lease, info).with(details.compact().members()));
}

/// Null if the sandbox is gone, or its record is damaged.
Json summary_now(const Call& call, const Lease& lease) {
  try {
    return summary(lease, call.provider.connect(lease.sandbox).info());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::damaged) throw;
    return {};
  }
}

/// Goes through those that pass the query's filters. It looks at a sandbox only when it gets there.
NextListed matching(const Call& call, const std::string& states) {
  const Exchange& exchange = *call.exchange;
  Labels metadata;
  for (const auto& [key, value] : http::parse_query(exchange.query("metadata")))
    metadata[http::url_decoded(key)] = http::url_decoded(value);
  const std::string after = exchange.query("startedAfter");
  const auto earliest = after.empty() ? Time() : parse_timestamp(after);
  if (!earliest) reject(400, "startedAfter must be a time in RFC 3339");
  const auto is_wanted = [states](const std::string& state) {
    return states.empty() || std::ranges::count(split(states, ','), state) > 0;
  };
  const auto may_match = [=, since = *earliest,
                          origin = exchange.query("template")](const Lease& lease) {
    const Terms& terms = lease.terms;
    return lease.started >= since && std::ranges::includes(terms.metadata, metadata) &&
           (origin.empty() || origin == terms.template_id || origin == terms.alias) &&
           (lease.is_before_deadline() || is_wanted("paused"));
  };
  return [&call, is_wanted, may_match](Place& place) -> std::optional<Json> {
    while (const LeaseView lease = call.leases->next(place)) {
      Json json = may_match(*lease) ? summary_now(call, *lease) : Json();
      if (!json.is_null() && is_wanted(json["state"].text())) return json;
    }
    return std::nullopt;
  };
}

void list_running(const Call& call) {
  const NextListed next = matching(call, "running");
  JsonList all(*call.exchange);
  for (Place place; const auto each = next(place);) all.add(*each);
  call.exchange->reply_with_text(200, all.finish());
}

void list(const Call& call) {
  reply_with_page(*call.exchange, matching(call, call.exchange->query("state")));
}

void connect(const Call& call) {
  const Fields request = call.exchange->fields();
  request.require_unused({"cpuCount", "memoryMB"});
  const bool was_paused =
      call.leases->resume(call.parts[0], timeout_in(request), request.flag("memory") != false);
  if (!was_paused && call.exchange->path().ends_with("/resume"))
    reject(409, "the sandbox is running already");
  call.exchange->reply(was_paused ? 201 : 200, access_to(*call.leases->get(call.parts[0]), call));
}

void pause(const Call& call) {
  if (!call.leases->pause(call.parts[0], call.exchange->fields().flag("memory") != false))
    reject(409, "the sandbox is paused already");
  call.exchange->reply_empty();
}

void kill(const Call& call) {
  call.leases->kill(call.parts[0]);
  call.exchange->reply_empty();
}

void set_timeout(const Call& call) {
  const Fields request = call.exchange->fields();
  if (!request.has("timeout")) reject(400, "timeout is missing");
  if (!call.leases->move_deadline(call.parts[0], now() + timeout_in(request), /*may_shorten=*/true))
    reject(409, "the sandbox is paused");
  call.exchange->reply_empty();
}

void refresh(const Call& call) {
  const Time deadline = now() + timeout_in(call.exchange->fields(), "duration");
  call.leases->move_deadline(call.parts[0], deadline, /*may_shorten=*/false);
  call.exchange->reply_empty();
}

void set_network(const Call& call) {
  const Fields request = call.exchange->fields();
  const std::optional<bool> has_internet = request.flag("allow_internet_access");
  call.leases->change(call.parts[0], [&](Lease& lease, const Sandbox& sandbox) {
    const NetworkPolicy asked = to_policy(request, has_internet != false);
    const NetworkBound bound = call.leases->bound_for(lease.terms);
    require_overlap(asked, bound);
    sandbox.network().set_policy(narrowed(asked, bound));
    lease.terms.set_egress(request.json(), has_internet);
  });
  call.exchange->reply_empty();
}

}  // namespace

Routes sandbox_routes() {
  return {{"POST", "/sandboxes", create, RequestKind::call},
          {"POST", "/v2/sandboxes", create, RequestKind::call},
          {"GET", "/sandboxes", list_running},
          {"GET", "/v2/sandboxes", list},
          {"GET", "/sandboxes/*", inspect},
          {"DELETE", "/sandboxes/*", kill},
          {"POST", "/sandboxes/*/connect", connect},
          {"POST", "/v2/sandboxes/*/connect", connect},
          {"POST", "/sandboxes/*/resume", connect},
          {"POST", "/sandboxes/*/pause", pause},
          {"POST", "/sandboxes/*/fork", fork, RequestKind::call},
          {"POST", "/sandboxes/*/timeout", set_timeout},
          {"POST", "/sandboxes/*/refreshes", refresh},
          {"PUT", "/sandboxes/*/network", set_network}};
}

}  // namespace sandfork::e2b_server
