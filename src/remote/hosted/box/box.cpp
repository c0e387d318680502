// Boat, which was Ascii Box: virtual machines behind one REST API. Stopping one archives its files,
// and resuming restores them on another machine.
#include "remote/hosted/box/box.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/core/retry.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTagKey = "sandfork";
constexpr std::chrono::days kLongestLifetime{30};
/// The service holds a call for up to a minute while the sandbox starts.
constexpr auto kLongestCall = 150s;

struct Size {
  const char* name;
  double cpus;
  std::uint64_t gibibytes;
};

constexpr std::array kSizes{Size{"small", 2, 4}, Size{"default", 4, 8}, Size{"large", 8, 16},
                            Size{"xlarge", 16, 32}};

/// The smallest that has enough. Null leaves the choice to the service, or to the snapshot.
Json size_for(const Limits& limits) {
  if (!limits.cpus && !limits.memory) return {};
  for (const Size& size : kSizes) {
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
  // It is called ready while its files are still being restored.
  if (stop == "pending" || sandbox["hydrated"] == false) return State::changing;
  const bool is_up = state == "ready" || state == "idle" || state == "running";
  return is_up ? State::running : State::changing;
}

bool is_lasting_conflict(const Reply& reply) {
  const Json error = Json::parse(reply.body);
  return reply.status == 409 && !error["retryable"].is_true() &&
         error["code"] != "idempotency_in_progress";
}

class Box final : public HostedService {
 public:
  explicit Box(const Variables& variables)
      : HostedService({}),
        api_({"box",
              variables["BOAT_BASE_URL"],
              {{"Authorization", "Bearer " + variables["BOAT_API_KEY"]}}}) {}

  const Api& api() const override { return api_; }

  void require_possible(const Order& order) const override {
    size_for(order.limits);
    if (order.lifetime > kLongestLifetime)
      fail(ErrorCode::unsupported, "box takes no lifetime of more than 30 days");
  }

  std::string create(const Order& order) override {
    const std::string origin = order.snapshot.empty() ? order.image : order.snapshot;
    const Json body = Json::object({{"type", size_for(order.limits)},
                                    {"from", or_null(origin)},
                                    {"ttlSeconds", order.lifetime.count()},
                                    {"name", order.tag},
                                    {"labels", Json::object({{kTagKey, order.tag}})},
                                    // Or it gets the account's secrets, and can act on the account.
                                    {"noEnv", true},
                                    // Or, without those, a whole organization may use it.
                                    {"visibility", "private"},
                                    // Or the service keeps the output of commands for months.
                                    {"monitoring", false}});
    const auto ask = [&] {
      return insist({.method = "POST",
                     .path = "/sandboxes",
                     .headers = {{"Idempotency-Key", order.tag}},
                     .json = body.compact(),
                     .is_repeatable = true});
    };
    const Json made = origin.empty() ? ask() : trying_to("start from " + quote(origin), ask);
    return api_.required(made["sandbox"]["id"], "the sandbox's id");
  }

  void finish_creation(const std::string& native, const Order&,
                       const WaitContext& wait_context) override {
    await_start(native, wait_context);
  }

  State state(const std::string& native) override { return state_of(describe(native)); }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for_each_page([&](const std::string& cursor) {
      const Json page =
          api_.json({.path = "/sandboxes", .query = {{"limit", "200"}, {"cursor", cursor}}});
      for (const Json& each : page["sandboxes"].items())
        all.push_back({each["id"].text(), each["labels"][kTagKey].text(), state_of(each)});
      return page["pageInfo"]["hasMore"].is_true() ? page["pageInfo"]["nextCursor"].text() : "";
    });
    return all;
  }

  void destroy(const std::string& native) override {
    api_.send_unless(ErrorCode::not_found, {.method = "DELETE",
                                            .path = path_of(native),
                                            .headers = {{"X-Ascii-Confirm-Delete", native}}});
  }

  void renew(const std::string& native) override {
    api_.send({.method = "PATCH",
               .path = path_of(native),
               .json = Json::object({{"ttlSeconds", std::chrono::seconds(kLease).count()}}),
               .is_repeatable = true});
  }

  void stop(const std::string& native) override {
    leave(State::running, native, "/stop", Json::object());
    const Json stop = settled(native, "stop", {})["stop"];
    if (stop["status"] == "failing") {
      fail(ErrorCode::unavailable,
           "box cannot save the sandbox's files yet, and will stop it when it can: " +
               api_.masked(stop["error"].text()));
    }
  }

  void start(const std::string& native, const Order& order) override {
    leave(State::stopped, native, "/resume",
          Json::object({{"ttlSeconds", order.lifetime.count()}}));
    await_start(native, {});
  }

  std::string snapshot(const std::string& native, const std::string& tag) override {
    const Call look{.path = snapshot_path(tag)};
    // The service charges for one that we would not know of.
    ScopeGuard discard([&] { delete_snapshot(tag); });
    try {
      api_.send({.method = "POST",
                 .path = "/saved-snapshots",
                 .json = Json::object({{"sandboxId", native}, {"name", tag}})});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || api_.json_if_found(look).is_null()) throw;
    }
    Json saved;
    poll_until([&] { return (saved = api_.json(look)["snapshot"])["status"] != "saving"; },
               "the snapshot to be saved", {}, 30min);
    if (saved["status"] != "ready")
      fail(ErrorCode::unavailable, "box's snapshot failed: " + api_.masked(saved["error"].text()));
    discard.dismiss();
    return tag;
  }

  bool snapshots_when_stopped() const override { return true; }

  void delete_snapshot(const std::string& snapshot) override {
    api_.send_unless(ErrorCode::not_found, {"DELETE", snapshot_path(snapshot)});
  }

  Exposure expose(const std::string& native, std::uint16_t port) override {
    const Json hosted =
        insist({.method = "POST",
                .path = path_of(native) + "/host",
                .json = Json::object({{"port", port}, {"public", false}, {"localhost", true}}),
                .is_repeatable = true});
    // The token moves to the cookie that a browser would get for it, so that a path can follow.
    const std::string url = api_.required(hosted["url"], "the port's URL");
    const std::size_t query = std::min(url.find('?'), url.size());
    std::string token;
    for (const std::string_view part : split(std::string_view(url).substr(query), '&')) {
      constexpr std::string_view kName = "_token=";
      if (const std::size_t at = part.find(kName); at <= 1) token = part.substr(at + kName.size());
    }
    std::string base = url.substr(0, query);
    if (base.ends_with('/')) base.pop_back();
    return {{port, base, {{"Cookie", "_port_auth=" + api_.required(token, "the port's token")}}}};
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    const Json done = insist({.method = "POST",
                              .path = path_of(native) + "/commands",
                              .json = Json::object({{"command", command}, {"timeoutSeconds", 60}}),
                              .wait_context = wait_context});
    // It has none after a signal or a timeout.
    const Json status = done["exitCode"];
    return {status.is_number() ? static_cast<int>(status.number()) : -1,
            done["stdout"].text() + done["stderr"].text()};
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    insist({.method = "PUT",
            .path = path_of(native) + "/files",
            .json = Json::object(
                {{"path", path}, {"content", to_base64(bytes)}, {"encoding", "base64"}}),
            .wait_context = wait_context});
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    const Json file = insist({.path = path_of(native) + "/files",
                              .query = {{"path", path}, {"encoding", "base64"}},
                              .wait_context = wait_context});
    return from_base64(file["content"].text()).value_or("");
  }

  static std::string path_of(const std::string& native) {
    return "/sandboxes/" + http::url_encoded(native);
  }

  static std::string snapshot_path(const std::string& name) {
    return "/saved-snapshots/" + http::url_encoded(name);
  }

  /// For a call that does no harm twice. It waits out a 409 that means only "not yet".
  Json insist(Call call) const {
    call.limit = kLongestCall;
    Json answer;
    const auto is_taken = [&] {
      try {
        answer = api_.json(call);
        return true;
      } catch (const Refused& error) {
        // Only the body tells which kind it is, and a refusal does not keep that.
        if (error.code() != ErrorCode::conflict || is_lasting_conflict(api_.attempt(call))) throw;
        return false;
      }
    };
    poll_until(is_taken, "box to be ready for the request", call.wait_context, 3min);
    return answer;
  }

  /// Null if it is gone.
  Json describe(const std::string& native, const WaitContext& wait_context = {}) const {
    const Json reply = api_.json_if_found({.path = path_of(native), .wait_context = wait_context});
    if (!reply.is_null()) api_.required(reply["sandbox"]["state"], "the sandbox's state");
    return reply["sandbox"];
  }

  Json settled(const std::string& native, const std::string& what,
               const WaitContext& wait_context) const {
    Json sandbox;
    poll_until(
        [&] { return state_of(sandbox = describe(native, wait_context)) != State::changing; },
        "the sandbox to " + what, wait_context);
    return sandbox;
  }

  /// Unlike `await`, it does not wait for one that has failed.
  void await_start(const std::string& native, const WaitContext& wait_context) const {
    const Json sandbox = settled(native, "start", wait_context);
    if (state_of(sandbox) == State::running) return;
    const std::string reason = api_.masked(sandbox["error"].text());
    fail(ErrorCode::unavailable,
         "box could not start the sandbox" + (reason.empty() ? "" : ": " + reason));
  }

  void leave(State before, const std::string& native, const std::string& route, const Json& body) {
    try {
      api_.send({.method = "POST",
                 .path = path_of(native) + route,
                 .json = body,
                 .is_repeatable = true,
                 .limit = kLongestCall});
    } catch (const Refused&) {
      // An earlier try may have worked, or the service's deadline may have come first.
      if (state(native) == before) throw;
    }
  }

  Api api_;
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
      "a stand-in that passes with the vendor's Python SDK, boat-sdk 1.13.0; not the live service",
      [](const Variables& variables) { return std::make_unique<Box>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
