// Vercel: a sandbox is a name, settings and a current snapshot. What runs is a session of it.
// Stopping a session takes an automatic snapshot, and resuming makes a new session of the current
// one.
#include "remote/hosted/vercel/vercel.hpp"

#include <algorithm>
#include <cmath>

#include "api/values/destination.hpp"
#include "base/archive/tar_writer.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/core/retry.hpp"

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

/// Null unless the token is a JWT.
Json claims_of(const std::string& token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return {};
  std::string text = replace_all(replace_all(std::string(parts[1]), "-", "+"), "_", "/");
  while (text.size() % 4 != 0) text += '=';
  return Json::parse(from_base64(text).value_or(""));
}

std::string account_id(const Variables& variables, const char* claim, const std::string& variable) {
  std::string id = claims_of(variables["VERCEL_TOKEN"])[claim].text();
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
    const Rule rule = Rule::parse(entry);
    if (rule.kind == Rule::Kind::subnet) {
      subnets.push_back(rule.subnet.text());
    } else {
      names.push_back(rule.kind == Rule::Kind::below_name ? "*." + rule.name : rule.name);
    }
  }
  const Json denied = array_of(
      policy.deny, [](const std::string& entry) { return Rule::parse(entry).subnet.text(); });
  return Json::object(
      {{"allow", names}, {"subnets", Json::object({{"allow", subnets}, {"deny", denied}})}});
}

/// Null for the default machine.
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

Json timeout_of(const Order& order) {
  return std::min<Milliseconds>(order.lifetime, kLongestSession).count();
}

/// Vercel answers a bad or expired token with 403.
template <std::invocable Request>
auto blaming_the_key(const Request& request) {
  try {
    return request();
  } catch (const Refused& error) {
    if (error.code() != ErrorCode::permission) throw;
    throw Refused(ErrorCode::authentication,
                  std::string(error.what()) + "; check the token, its team and its project",
                  error.status());
  }
}

class Vercel final : public HostedService {
 public:
  explicit Vercel(const Variables& variables)
      : HostedService({}),
        project_(account_id(variables, "project_id", "VERCEL_PROJECT_ID")),
        api_({"vercel",
              variables["VERCEL_API_URL"],
              {{"Authorization", "Bearer " + variables["VERCEL_TOKEN"]}},
              {{"teamId", account_id(variables, "owner_id", "VERCEL_TEAM_ID")}}}) {}

  const Api& api() const override { return api_; }

  void require_enforceable(const NetworkPolicy& policy) const override {
    const auto refuse = [](const std::string& what) {
      fail(ErrorCode::unsupported, "vercel cannot enforce " + what);
    };
    // There, a policy with any rule refuses all that it does not name.
    if (policy.mode == NetworkMode::allow_all && !(policy.allow.empty() && policy.deny.empty()))
      refuse("`allow` or `deny` with allow-all");
    for (const std::string& entry : policy.allow) {
      const Rule rule = Rule::parse(entry);
      if (rule.port || rule.kind == Rule::Kind::anything)
        refuse(quote(entry) + ": it takes no port, and no `*` alone");
    }
    for (const std::string& entry : policy.deny) {
      const Rule rule = Rule::parse(entry);
      if (rule.port || rule.kind != Rule::Kind::subnet)
        refuse(quote(entry) + ": it denies only addresses, on all ports");
    }
  }

  void require_possible(const Order& order) const override { resources_of(order.limits); }

  std::string create(const Order& order) override {
    const Json source = order.snapshot.empty()
                            ? Json()
                            : Json::object({{"type", "snapshot"}, {"snapshotId", order.snapshot}});
    // A stopped sandbox loses its files when its automatic snapshot expires.
    const Milliseconds expiry =
        order.limits.ttl ? std::max<Milliseconds>(order.lifetime, kShortestExpiry) : kNoExpiry;
    const Json made = ask({.method = "POST",
                           .path = "/v3/sandboxes",
                           .json = Json::object({{"projectId", project_},
                                                 {"name", order.tag},
                                                 {"tags", Json::object({{kTagKey, order.tag}})},
                                                 {"source", source},
                                                 {"image", or_null(order.image)},
                                                 {"resources", resources_of(order.limits)},
                                                 {"networkPolicy", firewall_of(order.network)},
                                                 {"timeout", timeout_of(order)},
                                                 {"persistent", true},
                                                 {"snapshotExpiration", expiry.count()}})
                                       .compact(),
                           .limit = 2min});
    return api_.required(made["sandbox"]["name"], "the sandbox's name");
  }

  void finish_creation(const std::string& native, const Order&,
                       const WaitContext& wait_context) override {
    await_session(native, wait_context);
  }

  State state(const std::string& native) override { return state_of(look_up(native)["session"]); }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for (const Json& each : list_all("/v2/sandboxes", "sandboxes"))
      all.push_back({each["name"].text(), each["tags"][kTagKey].text(), state_of(each)});
    return all;
  }

  void destroy(const std::string& native) override {
    // Not by `deleteOrphanSnapshots`, which would take ours too. And no failure here may keep it
    // running.
    best_effort([&] { update(native, Json::object({{"persistent", false}})); });
    best_effort([&] { delete_automatic_snapshots(native); });
    send_unless_gone({"DELETE", path_of(native), {{"projectId", project_}}});
    sessions_.forget(native);
  }

  void renew(const std::string& native) override {
    const Json session = look_up(native)["session"];
    if (state_of(session) != State::running) return;
    const Json began = session[session["startedAt"].is_number() ? "startedAt" : "createdAt"];
    const Milliseconds end(began.count() + session["timeout"].count());
    const auto missing = std::chrono::floor<Milliseconds>(
        std::chrono::system_clock::now().time_since_epoch() + kLease - end);
    if (missing < 1s) return;
    try {
      // It adds, so it is not repeated.
      send({.method = "POST",
            .path = path_of_session(session) + "/extend-timeout",
            .json = Json::object({{"duration", missing.count()}})});
    } catch (const Refused& error) {
      // The session is as long as the plan allows.
      if (error.code() != ErrorCode::invalid_input) throw;
    }
  }

  void stop(const std::string& native) override {
    try {
      send_unless_gone({.method = "POST",
                        .path = path_of_session(require_found(native)["session"]) + "/stop",
                        .json = Json::object(),
                        .is_repeatable = true,
                        .limit = 10min});
    } catch (const Refused& error) {
      if (error.status() != kSessionIsEnding) throw;
    }
  }

  void start(const std::string& native, const Order& order) override {
    // Or the ports of the last session would be public again.
    update(native, Json::object({{"timeout", timeout_of(order)},
                                 {"networkPolicy", firewall_of(order.network)},
                                 {"ports", Json::array()}}));
    resume(native);
  }

  std::string snapshot(const std::string& native, const std::string&) override {
    const Json made = ask({.method = "POST",
                           .path = path_of_session(require_found(native)["session"]) + "/snapshot",
                           .json = Json::object({{"expiration", kNoExpiry.count()}}),
                           .limit = 10min})["snapshot"];
    if (made["status"] != "created")
      fail(ErrorCode::unavailable, "vercel could not take the snapshot");
    std::string id = api_.required(made["id"], "the snapshot's id");
    // Left stopped, it would have its files only in this snapshot, which may be deleted.
    trying_to("resume it after vercel's snapshot " + printable(id) + ", which is kept", [&] {
      await(native, State::stopped);
      resume(native);
    });
    return id;
  }

  void delete_snapshot(const std::string& snapshot) override {
    // The record of a deleted one stays.
    const Json found = ask_if_found({.path = path_of_snapshot(snapshot)});
    if (!found.is_null() && found["snapshot"]["status"] != "deleted")
      send_unless_gone({"DELETE", path_of_snapshot(snapshot)});
  }

  void set_network_policy(const std::string& native, const NetworkPolicy& policy) override {
    // One for this session, and one for those to come.
    send_unless_gone({.method = "POST",
                      .path = path_of_session(require_found(native)["session"]) + "/network-policy",
                      .json = firewall_of(policy),
                      .is_repeatable = true});
    update(native, Json::object({{"networkPolicy", firewall_of(policy)}}));
  }

  Exposure expose(const std::string& native, std::uint16_t port) override {
    if (port < kLowestPort) fail(ErrorCode::unsupported, "vercel exposes no port below 1024");
    const Json found = require_found(native);
    if (state_of(found["session"]) == State::stopped)
      fail(ErrorCode::conflict, "vercel has stopped the sandbox; start it");
    // The list replaces the one that it has.
    std::vector<Json> ports{port};
    for (const Json& route : found["routes"].items()) {
      const bool is_vercels = route["port"] == found["session"]["interactivePort"];
      if (!is_vercels && route["port"].count() != port) ports.push_back(route["port"]);
    }
    if (ports.size() > kMostPorts) fail(ErrorCode::exhausted, "vercel exposes at most 15 ports");
    Json url;
    for (const Json& route : update(native, Json::object({{"ports", ports}}))["routes"].items()) {
      if (route["port"].count() == port) url = route["url"];
    }
    return {{port, api_.required(url, "the port's URL")}};
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    const Reply reply =
        ask_session(native, {.method = "POST",
                             .path = "/cmd",
                             .json = Json::object({{"command", "sh"},
                                                   {"args", Json::array({"-c", command})},
                                                   {"wait", true},
                                                   {"logs", true}}),
                             .wait_context = wait_context});
    std::string out;
    std::string err;
    for (const std::string_view text : split(reply.body, '\n')) {
      const Json line = Json::parse(text);
      if (line["stream"] == "error")
        fail(ErrorCode::unavailable, "vercel: " + api_.masked(line["data"]["message"].text()));
      (line["stream"] == "stdout" ? out : err) += line["data"].text();
      if (const Json status = line["command"]["exitCode"]; status.is_number())
        return {static_cast<int>(status.number()), out + err};
    }
    fail(ErrorCode::unavailable, "vercel's stream ended before the command did");
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    const std::string body =
        TarWriter::of(path.substr(1), bytes, 0644, TarWriter::Compression::gzip);
    ask_session(native, {.method = "POST",
                         .path = "/fs/write",
                         .headers = {{"Content-Type", "application/gzip"}, {"x-cwd", "/"}},
                         .bytes = body,
                         .wait_context = wait_context});
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    return ask_session(native, {.method = "POST",
                                .path = "/fs/read",
                                .json = Json::object({{"path", path}}),
                                .wait_context = wait_context})
        .body;
  }

  Reply send(const Call& call) const {
    return blaming_the_key([&] { return api_.send(call); });
  }
  void send_unless_gone(const Call& call) const {
    blaming_the_key([&] { api_.send_unless(ErrorCode::not_found, call); });
  }
  Json ask(const Call& call) const {
    return blaming_the_key([&] { return api_.json(call); });
  }
  Json ask_if_found(const Call& call) const {
    return blaming_the_key([&] { return api_.json_if_found(call); });
  }

  static std::string path_of(const std::string& native) {
    return "/v2/sandboxes/" + http::url_encoded(native);
  }
  static std::string path_of_snapshot(const std::string& snapshot) {
    return "/v2/sandboxes/snapshots/" + http::url_encoded(snapshot);
  }
  std::string path_of_session(const Json& session) const {
    return "/v2/sandboxes/sessions/" + http::url_encoded(api_.required(session["id"], "a session"));
  }

  /// The sandbox with its latest session and its routes, or null.
  Json look_up(const std::string& native, const WaitContext& wait_context = {}) {
    const Json found = ask_if_found({.path = path_of(native),
                                     .query = {{"projectId", project_}, {"resume", "false"}},
                                     .wait_context = wait_context});
    if (!found.is_null()) sessions_.set(native, path_of_session(found["session"]));
    return found;
  }

  Json require_found(const std::string& native, const WaitContext& wait_context = {}) {
    const Json found = look_up(native, wait_context);
    if (found.is_null()) fail(ErrorCode::not_found, "vercel no longer has the sandbox " + native);
    return found;
  }

  Json update(const std::string& native, const Json& settings) const {
    return ask({.method = "PATCH",
                .path = path_of(native),
                .query = {{"projectId", project_}},
                .json = settings,
                .is_repeatable = true});
  }

  std::vector<Json> list_all(const std::string& path, const char* key,
                             const std::string& of_sandbox = "") const {
    std::vector<Json> all;
    for_each_page([&](const std::string& cursor) {
      const Json page = ask({.path = path,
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
  Json await_session(const std::string& native, const WaitContext& wait_context = {}) {
    Json session;
    poll_until(
        [&] {
          session = require_found(native, wait_context)["session"];
          return state_of(session) != State::changing;
        },
        "the sandbox to start", wait_context);
    if (state_of(session) != State::running) {
      fail(ErrorCode::unavailable,
           "vercel could not start the sandbox: " +
               api_.masked(session["status"].text() + " " + session["stopReason"].text()));
    }
    return session;
  }

  void resume(const std::string& native) {
    send({.path = path_of(native),
          .query = {{"projectId", project_}, {"resume", "true"}},
          .limit = 2min});
    const std::string in_use = await_session(native)["sourceSnapshotId"].text();
    if (!in_use.empty()) best_effort([&] { delete_automatic_snapshots(native, in_use); });
  }

  /// They are paid for, and `keepLastSnapshots` would evict ours with them.
  void delete_automatic_snapshots(const std::string& native, const std::string& kept = "") const {
    for (const Json& each : list_all("/v2/sandboxes/snapshots", "snapshots", native)) {
      const std::string id = each["id"].text();
      if (each["creationMethod"] == "automatic" && each["status"] == "created" && id != kept)
        send_unless_gone({"DELETE", path_of_snapshot(id)});
    }
  }

  Reply ask_session(const std::string& native, Call call) {
    const auto latest = [&] {
      return path_of_session(require_found(native, call.wait_context)["session"]);
    };
    const std::string session = sessions_.get(native, latest);
    call.path.insert(0, session);
    try {
      return send(call);
    } catch (const Refused& error) {
      // Another client may have resumed the sandbox.
      if (error.status() == kSessionIsEnding ||
          (error.status() == kSessionHasEnded && latest() != session))
        fail(ErrorCode::unavailable, error.what());
      throw;
    }
  }

  std::string project_;
  Api api_;
  /// The path of each sandbox's session, as last seen.
  Memo<std::string> sessions_;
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
       // Required unless the token holds them.
       {{"VERCEL_TEAM_ID"}, Role::option},
       {{"VERCEL_PROJECT_ID"}, Role::option},
       {{"VERCEL_API_URL"}, Role::address, "https://api.vercel.com"}},
      "a stand-in that passes with the vendor's SDK, @vercel/sandbox 5.0.0; not the live service",
      [](const Variables& variables) { return std::make_unique<Vercel>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
