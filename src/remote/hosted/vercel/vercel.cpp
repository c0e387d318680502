// Vercel: a sandbox is a name, settings and a current snapshot, and what runs is a session of it.
// Stopping a session takes an automatic snapshot, and resuming starts from the current snapshot.
#include <algorithm>
#include <cmath>

#include "api/values/destination.hpp"
#include "base/archive/archive_writer.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/text/strings.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;
using Milliseconds = std::chrono::milliseconds;

constexpr const char* kTagKey = "sandfork";
constexpr const char* kLargestPage = "50";
constexpr double kMemoryPerCpu = 2048.0 * 1024 * 1024;
constexpr double kMostCpus = 32;
constexpr std::uint16_t kLowestPort = 1024;
constexpr std::size_t kMostPorts = 15;
constexpr Milliseconds kLongestSession = 24h;
constexpr Milliseconds kShortestExpiry = 24h;
constexpr Milliseconds kNoExpiry{0};

constexpr int kSessionHasEnded = 410;
constexpr int kSessionIsEnding = 422;

std::string account_id(const Variables& variables, const char* claim, const std::string& variable) {
  std::string id = Json::parse(jwt_claims(variables["VERCEL_TOKEN"]))[claim].text();
  if (id.empty()) id = variables[variable];
  if (id.empty()) {
    fail(ErrorCode::authentication,
         "the provider vercel needs " + variable + " unless the token is an OIDC token; export it");
  }
  return id;
}

/// A session that has failed counts as stopped, since the sandbox can be resumed.
State state_of(const Json& session) {
  if (session.is_null()) return State::gone;
  const std::string status = session["status"].text();
  if (status == "stopped" || status == "failed" || status == "aborted") return State::stopped;
  return status == "running" ? State::running : State::changing;
}

Json firewall_of(const NetworkPolicy& policy) {
  if (policy.mode == NetworkMode::allow_all) return Json::object({{"mode", "allow-all"}});
  if (policy.allow.empty()) return Json::object({{"mode", "deny-all"}});
  std::vector<std::string> names;
  std::vector<std::string> subnets;
  for (const std::string& entry : policy.allow) {
    const NetworkRule rule = NetworkRule::parse(entry);
    if (rule.kind == NetworkRule::Kind::subnet) {
      subnets.push_back(rule.subnet.text());
    } else {
      names.push_back(rule.kind == NetworkRule::Kind::below_name ? "*." + rule.name : rule.name);
    }
  }
  const Json denied = array_of(policy.deny, [](const std::string& entry) {
    return NetworkRule::parse(entry).subnet.text();
  });
  return Json::object(
      {{"allow", names}, {"subnets", Json::object({{"allow", subnets}, {"deny", denied}})}});
}

/// Returns null for the default machine.
Json resources_of(const Limits& limits) {
  if (!limits.cpus && !limits.memory) return {};
  const double by_memory = static_cast<double>(limits.memory.value_or(0)) / kMemoryPerCpu;
  const double cpus = limits.cpus.value_or(by_memory);
  if ((cpus != 1 && std::fmod(cpus, 2) != 0) || cpus > kMostCpus ||
      (limits.memory && cpus != by_memory)) {
    fail(ErrorCode::unsupported,
         "vercel's machines have 1 CPU or an even number up to 32, and 2G of memory for each");
  }
  return Json::object({{"vcpus", static_cast<int>(cpus)}});
}

Json timeout_of(const SandboxSpec& spec) {
  return std::min<Milliseconds>(spec.lifetime, kLongestSession).count();
}

class Vercel final : public HostedService {
 public:
  explicit Vercel(const Variables& variables)
      : HostedService({.name = "vercel",
                       .base_url = variables["VERCEL_API_URL"],
                       .credentials = {{"Authorization", "Bearer " + variables["VERCEL_TOKEN"]}},
                       .query = {{"teamId", account_id(variables, "owner_id", "VERCEL_TEAM_ID")}},
                       .advice_for_403 = "check the token, its team and its project"},
                      {}),
        project_(account_id(variables, "project_id", "VERCEL_PROJECT_ID")) {}

  void require_enforceable(const NetworkPolicy& policy) const override {
    // At Vercel, a policy with any rule refuses all that it does not name.
    if (policy.mode == NetworkMode::allow_all && !(policy.allow.empty() && policy.deny.empty()))
      fail_to_enforce("`allow` or `deny` with allow-all");
    for (const std::string& entry : policy.allow) require_plain_entry(entry);
    for (const std::string& entry : policy.deny) {
      const NetworkRule rule = NetworkRule::parse(entry);
      if (rule.port || rule.kind != NetworkRule::Kind::subnet)
        fail_to_enforce(quote(entry) + ": it denies only addresses, on all ports");
    }
  }

  void require_possible(const SandboxSpec& spec) const override { resources_of(spec.limits); }

  std::string create(const SandboxSpec& spec) override {
    const Json source = spec.snapshot.empty()
                            ? Json()
                            : Json::object({{"type", "snapshot"}, {"snapshotId", spec.snapshot}});
    // A stopped sandbox loses its files when its automatic snapshot expires.
    const Milliseconds expiry =
        spec.limits.ttl ? std::max<Milliseconds>(spec.lifetime, kShortestExpiry) : kNoExpiry;
    const Json made =
        api().json({.method = "POST",
                    .path = "/v3/sandboxes",
                    .json = Json::object({{"projectId", project_},
                                          {"name", spec.tag},
                                          {"tags", Json::object({{kTagKey, spec.tag}})},
                                          {"source", source},
                                          {"image", or_null(spec.image)},
                                          {"resources", resources_of(spec.limits)},
                                          {"networkPolicy", firewall_of(spec.network)},
                                          {"timeout", timeout_of(spec)},
                                          {"persistent", true},
                                          {"snapshotExpiration", expiry.count()}})
                                .compact(),
                    .limit = 2min});
    return api().required(made["sandbox"]["name"], "the sandbox's name");
  }

  void finish_creation(const std::string& remote_id, const SandboxSpec&,
                       const WaitContext& wait) override {
    await_session(remote_id, wait);
  }

  State state(const std::string& remote_id) override {
    return state_of(look_up(remote_id)["session"]);
  }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for (const Json& each : list_all("/v2/sandboxes", "sandboxes"))
      all.push_back({each["name"].text(), each["tags"][kTagKey].text(), state_of(each)});
    return all;
  }

  void destroy(const std::string& remote_id) override {
    // `deleteOrphanSnapshots` would delete our snapshots too. No failure may stop the destruction.
    best_effort([&] { update(remote_id, Json::object({{"persistent", false}})); });
    best_effort([&] { delete_automatic_snapshots(remote_id); });
    api().send_unless(ErrorCode::not_found,
                      {"DELETE", path_of(remote_id), {{"projectId", project_}}});
    sessions_.forget(remote_id);
  }

  void renew(const std::string& remote_id) override {
    const Json session = look_up(remote_id)["session"];
    if (state_of(session) != State::running) return;
    const Json began = session[session["startedAt"].is_number() ? "startedAt" : "createdAt"];
    const Milliseconds end(began.count() + session["timeout"].count());
    const auto missing = std::chrono::floor<Milliseconds>(
        std::chrono::system_clock::now().time_since_epoch() + kLease - end);
    if (missing < 1s) return;
    try {
      // The request adds to the timeout, so it must not be repeated.
      api().send({.method = "POST",
                  .path = path_of_session(session) + "/extend-timeout",
                  .json = Json::object({{"duration", missing.count()}})});
    } catch (const ApiError& error) {
      // The session is already as long as the plan allows.
      if (error.code() != ErrorCode::invalid_input) throw;
    }
  }

  void stop(const std::string& remote_id) override {
    try {
      api().send_unless(ErrorCode::not_found,
                        {.method = "POST",
                         .path = path_of_session(require_found(remote_id)["session"]) + "/stop",
                         .json = Json::object(),
                         .is_repeatable = true,
                         .limit = 10min});
    } catch (const ApiError& error) {
      if (error.status() != kSessionIsEnding) throw;
    }
  }

  void start(const std::string& remote_id, const SandboxSpec& spec) override {
    // Clear the ports, or those of the last session would be public again.
    update(remote_id, Json::object({{"timeout", timeout_of(spec)},
                                    {"networkPolicy", firewall_of(spec.network)},
                                    {"ports", Json::array()}}));
    resume(remote_id);
  }

  std::string snapshot(const std::string& remote_id, const std::string&) override {
    const Json made =
        api().json({.method = "POST",
                    .path = path_of_session(require_found(remote_id)["session"]) + "/snapshot",
                    .json = Json::object({{"expiration", kNoExpiry.count()}}),
                    .limit = 10min})["snapshot"];
    if (made["status"] != "created")
      fail(ErrorCode::unavailable, "vercel could not take the snapshot");
    std::string id = api().required(made["id"], "the snapshot's id");
    // A sandbox that is left stopped has its files only in this snapshot, which may be deleted.
    trying_to("resume it after vercel's snapshot " + printable(id) + ", which is kept", [&] {
      await(remote_id, State::stopped);
      resume(remote_id);
    });
    return id;
  }

  void delete_snapshot(const std::string& snapshot) override {
    // Vercel keeps the record of a deleted snapshot.
    const Json found = api().json_if_found({.path = path_of_snapshot(snapshot)});
    if (!found.is_null() && found["snapshot"]["status"] != "deleted")
      api().send_unless(ErrorCode::not_found, {"DELETE", path_of_snapshot(snapshot)});
  }

  void set_network_policy(const std::string& remote_id, const NetworkPolicy& policy) override {
    // The first request changes this session, and the second changes later ones.
    api().send_unless(
        ErrorCode::not_found,
        {.method = "POST",
         .path = path_of_session(require_found(remote_id)["session"]) + "/network-policy",
         .json = firewall_of(policy),
         .is_repeatable = true});
    update(remote_id, Json::object({{"networkPolicy", firewall_of(policy)}}));
  }

  OpenedPort expose(const std::string& remote_id, std::uint16_t port) override {
    if (port < kLowestPort) fail(ErrorCode::unsupported, "vercel exposes no port below 1024");
    const Json found = require_found(remote_id);
    if (state_of(found["session"]) == State::stopped)
      fail(ErrorCode::conflict, "vercel has stopped the sandbox; start it");
    // The new list of ports replaces the sandbox's whole list.
    std::vector<Json> ports{port};
    for (const Json& route : found["routes"].items()) {
      const bool is_vercels = route["port"] == found["session"]["interactivePort"];
      if (!is_vercels && route["port"].count() != port) ports.push_back(route["port"]);
    }
    if (ports.size() > kMostPorts) fail(ErrorCode::exhausted, "vercel exposes at most 15 ports");
    Json url;
    for (const Json& route :
         update(remote_id, Json::object({{"ports", ports}}))["routes"].items()) {
      if (route["port"].count() == port) url = route["url"];
    }
    return {{port, api().required(url, "the port's URL")}};
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    const ApiReply reply =
        ask_session(remote_id, {.method = "POST",
                                .path = "/cmd",
                                .json = Json::object({{"command", "sh"},
                                                      {"args", Json::array({"-c", command})},
                                                      {"wait", true},
                                                      {"logs", true}}),
                                .wait = wait});
    std::string out;
    std::string err;
    for (const std::string_view text : split(reply.body, '\n')) {
      const Json line = Json::parse(text);
      if (line["stream"] == "error")
        fail(ErrorCode::unavailable, "vercel: " + api().masked(line["data"]["message"].text()));
      (line["stream"] == "stdout" ? out : err) += line["data"].text();
      if (const Json status = line["command"]["exitCode"]; status.is_number())
        return {static_cast<int>(status.number()), out + err};
    }
    fail(ErrorCode::unavailable, "vercel's stream ended before the command did");
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    const std::string body =
        ArchiveWriter::of(path.substr(1), bytes, 0644, ArchiveWriter::Format::gnu_tar_gzip);
    ask_session(remote_id, {.method = "POST",
                            .path = "/fs/write",
                            .headers = {{"Content-Type", "application/gzip"}, {"x-cwd", "/"}},
                            .bytes = body,
                            .wait = wait});
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    return ask_session(remote_id, {.method = "POST",
                                   .path = "/fs/read",
                                   .json = Json::object({{"path", path}}),
                                   .wait = wait})
        .body;
  }

  static std::string path_of(const std::string& remote_id) {
    return "/v2/sandboxes/" + http::url_encoded(remote_id);
  }
  static std::string path_of_snapshot(const std::string& snapshot) {
    return "/v2/sandboxes/snapshots/" + http::url_encoded(snapshot);
  }
  std::string path_of_session(const Json& session) const {
    return "/v2/sandboxes/sessions/" +
           http::url_encoded(api().required(session["id"], "a session"));
  }

  /// Returns the sandbox with its latest session and its routes, or null.
  Json look_up(const std::string& remote_id, const WaitContext& wait = {}) {
    const Json found = api().json_if_found({.path = path_of(remote_id),
                                            .query = {{"projectId", project_}, {"resume", "false"}},
                                            .wait = wait});
    if (!found.is_null()) sessions_.set(remote_id, path_of_session(found["session"]));
    return found;
  }

  Json require_found(const std::string& remote_id, const WaitContext& wait = {}) {
    const Json found = look_up(remote_id, wait);
    if (found.is_null())
      fail(ErrorCode::not_found, "vercel no longer has the sandbox " + remote_id);
    return found;
  }

  Json update(const std::string& remote_id, const Json& settings) const {
    return api().json({.method = "PATCH",
                       .path = path_of(remote_id),
                       .query = {{"projectId", project_}},
                       .json = settings,
                       .is_repeatable = true});
  }

  std::vector<Json> list_all(const std::string& path, const char* key,
                             const std::string& of_sandbox = "") const {
    std::vector<Json> all;
    for_each_page([&](const std::string& cursor) {
      const Json page = api().json({.path = path,
                                    .query = {{"project", project_},
                                              {"name", of_sandbox},
                                              {"limit", kLargestPage},
                                              {"cursor", cursor}}});
      std::ranges::copy(page[key].items(), std::back_inserter(all));
      return page["pagination"]["next"].text();
    });
    return all;
  }

  /// Returns the session once it runs.
  Json await_session(const std::string& remote_id, const WaitContext& wait = {}) {
    Json session;
    poll_until(
        [&] {
          session = require_found(remote_id, wait)["session"];
          return state_of(session) != State::changing;
        },
        "the sandbox to start", wait);
    if (state_of(session) != State::running) {
      fail(ErrorCode::unavailable,
           "vercel could not start the sandbox: " +
               api().masked(session["status"].text() + " " + session["stopReason"].text()));
    }
    return session;
  }

  void resume(const std::string& remote_id) {
    api().send({.path = path_of(remote_id),
                .query = {{"projectId", project_}, {"resume", "true"}},
                .limit = 2min});
    const std::string in_use = await_session(remote_id)["sourceSnapshotId"].text();
    if (!in_use.empty()) best_effort([&] { delete_automatic_snapshots(remote_id, in_use); });
  }

  /// Automatic snapshots cost money, and `keepLastSnapshots` would evict ours along with them.
  void delete_automatic_snapshots(const std::string& remote_id,
                                  const std::string& kept = "") const {
    for (const Json& each : list_all("/v2/sandboxes/snapshots", "snapshots", remote_id)) {
      const std::string id = each["id"].text();
      if (each["creationMethod"] == "automatic" && each["status"] == "created" && id != kept)
        api().send_unless(ErrorCode::not_found, {"DELETE", path_of_snapshot(id)});
    }
  }

  ApiReply ask_session(const std::string& remote_id, ApiRequest call) {
    const auto latest = [&] {
      return path_of_session(require_found(remote_id, call.wait)["session"]);
    };
    const std::string session = sessions_.get(remote_id, latest);
    call.path.insert(0, session);
    try {
      return api().send(call);
    } catch (const ApiError& error) {
      // Another client may have resumed the sandbox.
      if (error.status() == kSessionIsEnding ||
          (error.status() == kSessionHasEnded && latest() != session))
        fail(ErrorCode::unavailable, error.what());
      throw;
    }
  }

  std::string project_;
  /// The path of each sandbox's session, as last seen.
  SandboxCache<std::string> sessions_;
};

}  // namespace

const Declaration& vercel() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "vercel",
      {{Capability::snapshot, disk},
       {Capability::stop, disk},
       {Capability::images, named},
       {Capability::limits, machine_size},
       {Capability::network, full},
       {Capability::network_rules, partial},
       {Capability::network_change, full},
       {Capability::ports, public_url}},
      {{{"VERCEL_TOKEN", "VERCEL_OIDC_TOKEN"}, Role::key},
       // The team and the project are required unless the token holds them.
       {{"VERCEL_TEAM_ID"}, Role::option},
       {{"VERCEL_PROJECT_ID"}, Role::option},
       {{"VERCEL_API_URL"}, Role::address, "https://api.vercel.com"}},
      "a mock service that passes with the vendor's SDK, @vercel/sandbox 5.0.0; not the live "
      "service",
      [](const Variables& variables) { return std::make_unique<Vercel>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
