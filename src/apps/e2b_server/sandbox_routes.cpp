// The control API's routes for sandboxes: creating, listing, pausing, forking and killing them, and
// their timeouts, network and metrics.
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "api/state.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/network_policy.hpp"
#include "apps/e2b_server/paging.hpp"
#include "apps/e2b_server/routes.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/http/body.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

using namespace std::chrono_literals;
using AtDeadline = Expiry::Action;

std::chrono::seconds timeout_in(const Fields& request, const std::string& name = "timeout") {
  return std::chrono::seconds(request.count(name, 0, kMaxTimeout.count())
                                  .value_or(static_cast<std::uint64_t>(kDefaultTimeout.count())));
}

Json identity(const ServedSandbox& served) {
  return Json::object({{"sandboxID", served.id},
                       {"templateID", served.settings.template_id},
                       {"alias", or_null(served.settings.alias)},
                       {"clientID", "sandfork"},
                       {"envdVersion", kEnvdVersion}});
}

Json access_to(const ServedSandbox& served, const ServerContext& context) {
  const Json traffic_token = served.settings.has_public_ports() ? Json() : served.traffic_token;
  return identity(served)
      .with({{"envdAccessToken", served.token},
             {"trafficAccessToken", traffic_token},
             {"domain", context.domain}})
      .compact();
}

Json summary(const ServedSandbox& served, const SandboxInfo& info) {
  return identity(served)
      .with(size_of(info.limits).members())
      .with({{"startedAt", timestamp(served.started)},
             {"endAt", timestamp(served.deadline)},
             {"metadata", served.settings.metadata},
             {"state", served.is_running(info) ? "running" : "paused"}})
      .compact()
      // A paused sandbox is kept for ever. The Python SDK needs these members even when null.
      .with({{"pausedRetentionSeconds", Json()}, {"expiresAt", Json()}});
}

SandboxSettings settings_in(const Fields& request, const TemplateOrigin& origin) {
  constexpr std::size_t kMaxMetadata = std::size_t{64} << 10U;
  request.require_unused({"volumeMounts", "iam", "pausedRetentionSeconds"});
  if (request.has("mcp")) reject_unsupported("E2B's MCP gateway");
  const Fields network = request.object("network");
  SandboxSettings settings{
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
  if (Json(settings.metadata).dump().size() > kMaxMetadata)
    reject(400, "metadata can have at most 64 KiB");
  if (!is_alphanumeric(network.text("maskRequestHost"), ".-_:[]${}"))
    reject(400, "maskRequestHost must be a host, with a port or ${PORT} if you like");
  if (request.flag("autoPause") == true)
    settings.at_deadline =
        request.flag("autoPauseMemory") == false ? AtDeadline::stop : AtDeadline::pause;
  return settings;
}

ServedPtr open_session(const ControlRequest& call, const Fields& request,
                       const TemplateOrigin& origin, SandboxSettings settings,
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
  // Old SDKs ask for the internet by default, so that request does not override the project.
  if (policy != NetworkPolicy{NetworkMode::allow_all}) options.network = policy;
  settings.project_network = call.registry->bound_for(settings);
  if (settings.at_deadline == AtDeadline::destroy) settings.at_deadline = AtDeadline::stop;
  const std::string session = settings.metadata.at(kSessionKey);
  return call.registry->open_session({.settings = std::move(settings)}, call.environment, session,
                                     options, timeout_in(request));
}

void create(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  const std::string wanted = request.text("templateID");
  const TemplateOrigin origin = call.templates->resolve(wanted.empty() ? kBaseTemplate : wanted);
  const SandboxSettings settings = settings_in(request, origin);
  const NetworkPolicy policy = to_policy(request.object("network"), settings.has_internet != false);
  require_overlap(policy, call.registry->bound_for(settings));
  const std::string request_key = call.exchange->header("idempotency-key");
  const ServedPtr served =
      settings.metadata.contains(kSessionKey)
          ? open_session(call, request, origin, settings, policy)
          : call.registry->create(
                {.dedup_key = request_key.empty() ? "" : "request " + digest_of(request_key),
                 .settings = settings},
                {.image = origin.image,
                 .from = origin.snapshot,
                 .env = request.pairs("envVars"),
                 .network = policy,
                 // Clients must not inherit the host ports or secrets of a snapshot in the store.
                 .host_ports = std::vector<HostPort>(),
                 .secrets = std::vector<Secret>(),
                 .limits = limits_in(request),
                 .stop = call.exchange->stop()},
                timeout_in(request));
  call.exchange->sandbox_id = served->id;
  call.exchange->reply(201, access_to(*served, call));
}

void fork(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  const std::uint64_t count = request.count("count", 1, kMaxForks).value_or(1);
  const std::chrono::seconds timeout = timeout_in(request);
  const ServedPtr source = call.registry->get(call.parts[0]);
  SandboxSettings settings = source->settings;
  if (source->is_session()) {
    settings.metadata.erase(kSessionKey);
    settings.at_deadline = AtDeadline::destroy;
  }
  const Sandbox sandbox = call.registry->sandbox_of(*source);
  const NetworkPolicy policy = sandbox.info().network;
  const Snapshot instant = sandbox.snapshot();
  const ScopeGuard delete_instant([&] { call.provider.delete_snapshot(instant); });
  std::vector<Json> results;
  while (results.size() < count) {
    try {
      const ServedPtr made = call.registry->create(
          {.settings = settings},
          {.from = instant, .network = policy, .stop = call.exchange->stop()}, timeout);
      results.push_back(Json::object({{"sandbox", access_to(*made, call)}}));
    } catch (const std::exception&) {
      results.push_back(Json::object({{"error", current_http_error().to_json()}}));
    }
  }
  call.exchange->reply(201, results);
}

void inspect(const ControlRequest& call) {
  const ServedPtr served = call.registry->get(call.parts[0]);
  const SandboxSettings& settings = served->settings;
  const Json lifecycle =
      Json::object({{"onTimeout", settings.at_deadline == AtDeadline::destroy ? "kill" : "pause"},
                    {"autoResume", settings.resumes_on_use}});
  const Json details = access_to(*served, call)
                           .with({{"allowInternetAccess", settings.has_internet},
                                  {"network", settings.network},
                                  {"lifecycle", lifecycle}});
  const SandboxInfo info = call.registry->sandbox_of(*served).info();
  call.exchange->reply(200, summary(*served, info).with(details.compact().members()));
}

/// Returns null if the sandbox is gone, or its record is damaged.
Json summary_now(const ControlRequest& call, const ServedSandbox& served) {
  try {
    return summary(served, call.provider.connect(served.sandbox).info());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::damaged) throw;
    return {};
  }
}

/// Iterates over the sandboxes that pass the query's filters, and reads each only when it is
/// reached.
NextItem matching(const ControlRequest& call, const std::string& states) {
  const ApiExchange& exchange = *call.exchange;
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
                          origin = exchange.query("template")](const ServedSandbox& served) {
    const SandboxSettings& settings = served.settings;
    return served.started >= since && std::ranges::includes(settings.metadata, metadata) &&
           (origin.empty() || origin == settings.template_id || origin == settings.alias) &&
           (served.is_before_deadline() || is_wanted("paused"));
  };
  return [&call, is_wanted, may_match](PageCursor& cursor) -> std::optional<Json> {
    while (const ServedPtr served = call.registry->next(cursor)) {
      Json json = may_match(*served) ? summary_now(call, *served) : Json();
      if (!json.is_null() && is_wanted(json["state"].text())) return json;
    }
    return std::nullopt;
  };
}

void list_running(const ControlRequest& call) {
  const NextItem next = matching(call, "running");
  JsonList all(*call.exchange);
  for (PageCursor cursor; const auto each = next(cursor);) all.add(*each);
  call.exchange->reply_with_text(200, all.finish());
}

void list(const ControlRequest& call) {
  reply_with_page(*call.exchange, matching(call, call.exchange->query("state")));
}

void connect(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  request.require_unused({"cpuCount", "memoryMB"});
  const bool was_paused =
      call.registry->resume(call.parts[0], timeout_in(request), request.flag("memory") != false);
  if (!was_paused && call.exchange->path().ends_with("/resume"))
    reject(409, "the sandbox is running already");
  call.exchange->reply(was_paused ? 201 : 200, access_to(*call.registry->get(call.parts[0]), call));
}

void pause(const ControlRequest& call) {
  if (!call.registry->pause(call.parts[0], call.exchange->fields().flag("memory") != false))
    reject(409, "the sandbox is paused already");
}

void kill(const ControlRequest& call) { call.registry->kill(call.parts[0]); }

void set_timeout(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  if (!request.has("timeout")) reject(400, "timeout is missing");
  if (!call.registry->move_deadline(call.parts[0], now() + timeout_in(request),
                                    /*may_shorten=*/true))
    reject(409, "the sandbox is paused");
}

void extend_timeout(const ControlRequest& call) {
  const Time deadline = now() + timeout_in(call.exchange->fields(), "duration");
  call.registry->move_deadline(call.parts[0], deadline, /*may_shorten=*/false);
}

void set_network(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  const std::optional<bool> has_internet = request.flag("allow_internet_access");
  call.registry->change(call.parts[0], [&](ServedSandbox& served, const Sandbox& sandbox) {
    const NetworkPolicy asked = to_policy(request, has_internet != false);
    const NetworkBound bound = call.registry->bound_for(served.settings);
    require_overlap(asked, bound);
    sandbox.network().set_policy(restricted(asked, bound));
    served.settings.set_egress(request.json(), has_internet);
  });
}

constexpr std::size_t kMaxSamples = 120;

TransientState::Sample take_sample(const ServedSandbox& served, const Sandbox& sandbox) {
  const Usage usage = sandbox.usage();
  const Json size = size_of(sandbox.info().limits);
  struct statvfs disk{};
  ::statvfs(Internals::home_of(sandbox.provider()).c_str(), &disk);

  TransientState::Sample before{served.started};
  if (const std::scoped_lock lock(served.transient->mutex); !served.transient->samples.empty())
    before = served.transient->samples.back();
  const Time taken = now();
  using Seconds = std::chrono::duration<double>;
  const double busy = Seconds(usage.cpu_time - before.cpu_time) / (taken - before.taken + 1ms);
  return {
      taken, usage.cpu_time,
      Json::object({{"timestamp", timestamp(taken)},
                    {"timestampUnix", to_unix_ms(taken) / 1000},
                    {"cpuCount", size["cpuCount"]},
                    {"cpuUsedPct", std::clamp(100 * busy / size["cpuCount"].number(), 0., 100.)},
                    {"memUsed", usage.memory},
                    {"memTotal", size["memoryMB"].count() * kMiB},
                    {"memCache", 0},
                    {"diskUsed", usage.disk},
                    {"diskTotal", usage.disk + (disk.f_bavail * disk.f_frsize)}})};
}

/// Measuring walks the sandbox's files, so it is done only when someone asks.
void metrics(const ControlRequest& call) {
  const ServedPtr served = call.registry->get(call.parts[0]);
  const std::uint64_t start = call.exchange->query_count("start").value_or(0);
  const std::uint64_t end = call.exchange->query_count("end").value_or(UINT64_MAX);
  const Sandbox sandbox = call.registry->sandbox_of(*served);
  auto& samples = served->transient->samples;
  const auto is_stale = [&] { return samples.empty() || now() - samples.back().taken >= 1s; };
  if (std::unique_lock lock(served->transient->mutex); is_stale()) {
    lock.unlock();
    const TransientState::Sample latest = take_sample(*served, sandbox);
    lock.lock();
    if (is_stale()) samples.push_back(latest);
    if (samples.size() > kMaxSamples) samples.pop_front();
  }
  std::vector<Json> wanted;
  {
    const std::scoped_lock lock(served->transient->mutex);
    for (const TransientState::Sample& sample : samples) {
      const std::uint64_t second = sample.metrics["timestampUnix"].count();
      if (second >= start && second <= end) wanted.push_back(sample.metrics);
    }
  }
  call.exchange->reply(200, wanted);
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
          {"POST", "/sandboxes/*/refreshes", extend_timeout},
          {"PUT", "/sandboxes/*/network", set_network},
          {"GET", "/sandboxes/*/metrics", metrics, RequestKind::call}};
}

Limits limits_in(const Fields& request) {
  constexpr std::uint64_t kMost = 1U << 24U;
  Limits limits;
  if (const auto cpus = request.count("cpuCount", 1, kMost))
    limits.cpus = static_cast<double>(*cpus);
  if (const auto memory = request.count("memoryMB", 1, kMost)) limits.memory = *memory * kMiB;
  return limits;
}

Json size_of(const Limits& limits) {
  const auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
  const double cpus = std::ceil(limits.cpus.value_or(std::thread::hardware_concurrency()));
  return Json::object({{"cpuCount", static_cast<std::int64_t>(cpus)},
                       {"memoryMB", limits.memory.value_or(memory) / kMiB},
                       {"diskSizeMB", limits.disk.value_or(0) / kMiB}});
}

}  // namespace sandfork::e2b_server
