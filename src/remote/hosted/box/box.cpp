// Boat, which was Ascii Box: virtual machines behind one REST API. Stopping one archives its files,
// and resuming restores them on another machine.
#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/text/strings.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTagKey = "sandfork";
constexpr std::chrono::days kLongestLifetime{30};
/// The service holds a call for up to a minute while the sandbox starts.
constexpr auto kLongestCall = 150s;

struct BoxSize {
  const char* name;
  double cpus;
  std::uint64_t gibibytes;
};

constexpr std::array kSizes{BoxSize{"small", 2, 4}, BoxSize{"default", 4, 8},
                            BoxSize{"large", 8, 16}, BoxSize{"xlarge", 16, 32}};

/// Returns the smallest size that is enough. Null leaves the choice to the service or the snapshot.
Json size_for(const Limits& limits) {
  if (!limits.cpus && !limits.memory) return {};
  for (const BoxSize& size : kSizes) {
    if (limits.cpus <= size.cpus && limits.memory <= size.gibibytes << 30U) return size.name;
  }
  fail(ErrorCode::unsupported, "box has no machine with more than 16 CPUs or 32 GiB of memory");
}

State state_of(const Json& sandbox) {
  const std::string state = sandbox["state"].text();
  if (sandbox.is_null() || state == "cancelled") return State::gone;
  // Resuming is the way out of an error, and all that ends the retries of a failing stop.
  const Json stop = sandbox["stop"]["status"];
  if (state == "archived" || state == "error" || stop == "failing") return State::stopped;
  // The service calls a sandbox ready while its files are still being restored.
  if (stop == "pending" || sandbox["hydrated"] == false) return State::changing;
  const bool is_up = state == "ready" || state == "idle" || state == "running";
  return is_up ? State::running : State::changing;
}

bool is_lasting_conflict(const ApiReply& reply) {
  const Json error = Json::parse(reply.body);
  return reply.status == 409 && !error["retryable"].is_true() &&
         error["code"] != "idempotency_in_progress";
}

class Box final : public HostedService {
 public:
  explicit Box(const Variables& variables)
      : HostedService({"box",
                       variables["BOAT_BASE_URL"],
                       {{"Authorization", "Bearer " + variables["BOAT_API_KEY"]}}},
                      {}) {}

  void require_possible(const SandboxSpec& spec) const override {
    size_for(spec.limits);
    if (spec.lifetime > kLongestLifetime)
      fail(ErrorCode::unsupported, "box takes no lifetime of more than 30 days");
  }

  std::string create(const SandboxSpec& spec) override {
    const std::string& origin = spec.snapshot_or_image();
    const Json body = Json::object({{"type", size_for(spec.limits)},
                                    {"from", or_null(origin)},
                                    {"ttlSeconds", spec.lifetime.count()},
                                    {"name", spec.tag},
                                    {"labels", Json::object({{kTagKey, spec.tag}})},
                                    // Hides the account's secrets, which can act on it.
                                    {"noEnv", true},
                                    // With `noEnv`, the default is the whole organization.
                                    {"visibility", "private"},
                                    // Monitoring keeps the output of commands for months.
                                    {"monitoring", false}});
    const auto ask = [&] {
      return ask_until_ready({.method = "POST",
                              .path = "/sandboxes",
                              .headers = {{"Idempotency-Key", spec.tag}},
                              .json = body.compact(),
                              .is_repeatable = true});
    };
    const Json made = origin.empty() ? ask() : trying_to("start from " + quote(origin), ask);
    return api().required(made["sandbox"]["id"], "the sandbox's id");
  }

  void finish_creation(const std::string& remote_id, const SandboxSpec&,
                       const WaitContext& wait) override {
    await_start(remote_id, wait);
  }

  State state(const std::string& remote_id) override { return state_of(describe(remote_id)); }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for_each_page([&](const std::string& cursor) {
      const Json page =
          api().json({.path = "/sandboxes", .query = {{"limit", "200"}, {"cursor", cursor}}});
      for (const Json& each : page["sandboxes"].items())
        all.push_back({each["id"].text(), each["labels"][kTagKey].text(), state_of(each)});
      return page["pageInfo"]["hasMore"].is_true() ? page["pageInfo"]["nextCursor"].text() : "";
    });
    return all;
  }

  void destroy(const std::string& remote_id) override {
    api().send_unless(ErrorCode::not_found, {.method = "DELETE",
                                             .path = path_of(remote_id),
                                             .headers = {{"X-Ascii-Confirm-Delete", remote_id}}});
  }

  void renew(const std::string& remote_id) override {
    api().send({.method = "PATCH",
                .path = path_of(remote_id),
                .json = Json::object({{"ttlSeconds", std::chrono::seconds(kLease).count()}}),
                .is_repeatable = true});
  }

  void stop(const std::string& remote_id) override {
    leave_state(State::running, remote_id, "/stop", Json::object());
    const Json stop = settled(remote_id, "stop", {})["stop"];
    if (stop["status"] == "failing") {
      fail(ErrorCode::unavailable,
           "box cannot save the sandbox's files yet, and will stop it when it can: " +
               api().masked(stop["error"].text()));
    }
  }

  void start(const std::string& remote_id, const SandboxSpec& spec) override {
    leave_state(State::stopped, remote_id, "/resume",
                Json::object({{"ttlSeconds", spec.lifetime.count()}}));
    await_start(remote_id, {});
  }

  std::string snapshot(const std::string& remote_id, const std::string& tag) override {
    const ApiRequest look{.path = snapshot_path(tag)};
    // The service would charge for a snapshot that we do not know of.
    ScopeGuard discard([&] { delete_snapshot(tag); });
    try {
      api().send({.method = "POST",
                  .path = "/saved-snapshots",
                  .json = Json::object({{"sandboxId", remote_id}, {"name", tag}})});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || api().json_if_found(look).is_null()) throw;
    }
    Json saved;
    poll_until([&] { return (saved = api().json(look)["snapshot"])["status"] != "saving"; },
               "the snapshot to be saved", {}, 30min);
    if (saved["status"] != "ready")
      fail(ErrorCode::unavailable, "box's snapshot failed: " + api().masked(saved["error"].text()));
    discard.dismiss();
    return tag;
  }

  bool snapshots_when_stopped() const override { return true; }

  void delete_snapshot(const std::string& snapshot) override {
    api().send_unless(ErrorCode::not_found, {"DELETE", snapshot_path(snapshot)});
  }

  OpenedPort expose(const std::string& remote_id, std::uint16_t port) override {
    const Json hosted = ask_until_ready(
        {.method = "POST",
         .path = path_of(remote_id) + "/host",
         .json = Json::object({{"port", port}, {"public", false}, {"localhost", true}}),
         .is_repeatable = true});
    // The token moves to the cookie that a browser would get for it, so that a path can follow.
    const std::string url = api().required(hosted["url"], "the port's URL");
    const std::size_t query = std::min(url.find('?'), url.size());
    std::string token;
    for (const std::string_view part : split(std::string_view(url).substr(query), '&')) {
      constexpr std::string_view kName = "_token=";
      if (const std::size_t at = part.find(kName); at <= 1) token = part.substr(at + kName.size());
    }
    std::string base = url.substr(0, query);
    if (base.ends_with('/')) base.pop_back();
    return {{port, base, {{"Cookie", "_port_auth=" + api().required(token, "the port's token")}}}};
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    const Json done =
        ask_until_ready({.method = "POST",
                         .path = path_of(remote_id) + "/commands",
                         .json = Json::object({{"command", command}, {"timeoutSeconds", 60}}),
                         .wait = wait});
    // There is no exit code after a signal or a timeout.
    const Json status = done["exitCode"];
    return {status.is_number() ? static_cast<int>(status.number()) : -1,
            done["stdout"].text() + done["stderr"].text()};
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    ask_until_ready({.method = "PUT",
                     .path = path_of(remote_id) + "/files",
                     .json = Json::object(
                         {{"path", path}, {"content", to_base64(bytes)}, {"encoding", "base64"}}),
                     .wait = wait});
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    const Json file = ask_until_ready({.path = path_of(remote_id) + "/files",
                                       .query = {{"path", path}, {"encoding", "base64"}},
                                       .wait = wait});
    return from_base64(file["content"].text()).value_or("");
  }

  static std::string path_of(const std::string& remote_id) {
    return "/sandboxes/" + http::url_encoded(remote_id);
  }

  static std::string snapshot_path(const std::string& name) {
    return "/saved-snapshots/" + http::url_encoded(name);
  }

  /// Sends a repeatable request, and waits out any 409 that means only "not yet".
  Json ask_until_ready(ApiRequest call) const {
    call.limit = kLongestCall;
    Json answer;
    const auto is_taken = [&] {
      try {
        answer = api().json(call);
        return true;
      } catch (const ApiError& error) {
        // Only the body tells which kind of 409 it is, and the error does not keep the body.
        if (error.code() != ErrorCode::conflict || is_lasting_conflict(api().attempt(call))) throw;
        return false;
      }
    };
    poll_until(is_taken, "box to be ready for the request", call.wait, 3min);
    return answer;
  }

  /// Returns null if the sandbox is gone.
  Json describe(const std::string& remote_id, const WaitContext& wait = {}) const {
    const Json reply = api().json_if_found({.path = path_of(remote_id), .wait = wait});
    if (!reply.is_null()) api().required(reply["sandbox"]["state"], "the sandbox's state");
    return reply["sandbox"];
  }

  Json settled(const std::string& remote_id, const std::string& what,
               const WaitContext& wait) const {
    Json sandbox;
    poll_until([&] { return state_of(sandbox = describe(remote_id, wait)) != State::changing; },
               "the sandbox to " + what, wait);
    return sandbox;
  }

  /// Unlike `await`, this fails at once if the sandbox could not start.
  void await_start(const std::string& remote_id, const WaitContext& wait) const {
    const Json sandbox = settled(remote_id, "start", wait);
    if (state_of(sandbox) == State::running) return;
    const std::string reason = api().masked(sandbox["error"].text());
    fail(ErrorCode::unavailable,
         "box could not start the sandbox" + (reason.empty() ? "" : ": " + reason));
  }

  void leave_state(State before, const std::string& remote_id, const std::string& route,
                   const Json& body) {
    try {
      api().send({.method = "POST",
                  .path = path_of(remote_id) + route,
                  .json = body,
                  .is_repeatable = true,
                  .limit = kLongestCall});
    } catch (const ApiError&) {
      // An earlier try may have worked, or the service's deadline may have come first.
      if (state(remote_id) == before) throw;
    }
  }
};

}  // namespace

const Declaration& box() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "box",
      {{Capability::snapshot, disk},
       {Capability::stop, disk},
       {Capability::images, named},
       {Capability::limits, machine_size},
       {Capability::ports, authenticated}},
      {{{"BOAT_API_KEY", "BOX_API_KEY"}, Role::key},
       {{"BOAT_BASE_URL", "BOAT_API_BASE", "BOX_BASE_URL"},
        Role::address,
        "https://boat.dev/api/v1"}},
      "a mock service that passes with the vendor's Python SDK, boat-sdk 1.13.0; not the live "
      "service",
      [](const Variables& variables) { return std::make_unique<Box>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
