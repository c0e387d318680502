// Daytona: a REST API for sandboxes, and behind a proxy each one's toolbox, for commands and files.
// What it calls a snapshot is both our snapshot and our named image.
#include "remote/hosted/daytona/daytona.hpp"

#include <cmath>

#include "base/errors.hpp"
#include "base/http/form.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/core/retry.hpp"
#include "remote/hosted/daytona/egress.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTagKey = "sandfork";

/// A list can be narrowed only by a label's whole value.
Json common_labels() { return Json::object({{"created-by", "sandfork"}}); }

/// Of a sandbox or a snapshot.
bool has_failed(const Json& thing) {
  return thing["state"] == "error" || thing["state"] == "build_failed";
}

bool is_archived(const Json& sandbox) {
  return sandbox["state"] == "archived" || sandbox["state"] == "archiving";
}

State state_of(const Json& sandbox) {
  const std::string state = sandbox["state"].text();
  if (sandbox.is_null() || state == "destroyed" || sandbox["desiredState"] == "destroyed")
    return State::gone;
  if (state == "started") return State::running;
  // One that has failed can still be listed and destroyed. Starting it tells why it failed.
  if (state == "stopped" || state == "paused" || is_archived(sandbox) || has_failed(sandbox))
    return State::stopped;
  return State::changing;
}

/// Rounded up to whole CPUs and GiB.
Json size_of(const Limits& limits) {
  const auto in_units = [](const auto& amount, double unit) {
    return amount ? Json(std::llround(std::ceil(static_cast<double>(*amount) / unit))) : Json();
  };
  constexpr double kGibibyte = 1U << 30U;
  return Json::object({{"cpu", in_units(limits.cpus, 1)},
                       {"memory", in_units(limits.memory, kGibibyte)},
                       {"disk", in_units(limits.disk, kGibibyte)}})
      .compact();
}

bool has_tag_or_digest(const std::string& image) {
  return is_alphanumeric(image, "_.-/:@") &&
         split(image, '/').back().find(':') != std::string::npos;
}

class Daytona final : public HostedService {
 public:
  explicit Daytona(const Variables& variables)
      : HostedService({}),
        target_(variables["DAYTONA_TARGET"]),
        api_({"daytona",
              variables["DAYTONA_API_URL"],
              {{"Authorization", "Bearer " + variables["DAYTONA_API_KEY"]}}}) {}

  const Api& api() const override { return api_; }

  void require_enforceable(const NetworkPolicy& policy) const override { daytona_egress(policy); }

  std::string create(const Order& order) override {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(order.lifetime).count();
    Json body = origin_of(order).with(
        {{"name", order.tag},
         {"labels", common_labels().with({{kTagKey, order.tag}})},
         {"target", or_null(target_)},
         {"public", false},
         // Each call to the toolbox restarts this clock, so there is nothing to renew.
         {"autoStopInterval", minutes},
         {"autoDeleteInterval", -1},
         {"ttlMinutes", order.limits.ttl ? Json(minutes) : Json()}});
    if (is_restricted(order)) body = body.with(daytona_egress(order.network).members());
    const Json made =
        send_policy({.method = "POST", .path = "/sandbox", .json = body.compact(), .limit = 2min});
    return api_.required(made["id"], "the sandbox's id");
  }

  void finish_creation(const std::string& native, const Order& order,
                       const WaitContext& wait_context) override {
    resize(native, bring(native, State::running, wait_context), size_of(order.limits),
           wait_context);
    confirm_policy(native, order, wait_context);
  }

  State state(const std::string& native) override { return state_of(describe(native)); }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for_each_page([&](const std::string& cursor) {
      const Json page = api_.json(
          {.path = "/sandbox",
           .query = {{"labels", common_labels().dump()}, {"limit", "100"}, {"cursor", cursor}}});
      for (const Json& each : page["items"].items())
        all.push_back({each["id"].text(), each["labels"][kTagKey].text(), state_of(each)});
      return page["nextCursor"].text();
    });
    return all;
  }

  void destroy(const std::string& native) override {
    const auto is_accepted = [&] {
      try {
        api_.send_unless(ErrorCode::not_found, {"DELETE", path_of(native)});
        return true;
      } catch (const Refused& error) {
        // It refuses during any change of state, and that includes its destruction.
        if (error.code() != ErrorCode::conflict) throw;
        return state(native) == State::gone;
      }
    };
    poll_until(is_accepted, "daytona to let the sandbox be destroyed", {}, 1min);
    toolboxes_.forget(native);
  }

  void stop(const std::string& native) override { bring(native, State::stopped); }

  void start(const std::string& native, const Order& order) override {
    bring(native, State::running);
    confirm_policy(native, order);
  }

  std::string snapshot(const std::string& native, const std::string& tag) override {
    const Json sandbox = describe(native);
    if (is_archived(sandbox)) bring(native, State::running);
    // A running VM can be saved only with its memory, which would bring its processes back.
    if (sandbox["sandboxClass"] == "linux-vm") bring(native, State::stopped);

    ScopeGuard discard([&] {
      if (const Json remains = find_snapshot(tag); !remains.is_null())
        delete_snapshot(remains["id"].text());
    });
    const auto is_busy = [&] { return describe(native)["state"] == "snapshotting"; };
    try {
      api_.send({.method = "POST",
                 .path = path_of(native) + "/snapshot",
                 .json = Json::object({{"name", tag}})});
    } catch (const Error& error) {
      // Perhaps only the answer was lost.
      if (error.code() != ErrorCode::unavailable || !is_busy()) throw;
    }
    poll_until(std::not_fn(is_busy), "the snapshot to be taken", {}, 30min);
    const std::string id = await_snapshot(tag);
    discard.dismiss();
    return id;
  }

  bool snapshots_when_stopped() const override { return true; }

  void delete_snapshot(const std::string& snapshot) override {
    api_.send_unless(ErrorCode::not_found, {"DELETE", snapshot_path(snapshot)});
  }

  void set_network_policy(const std::string& native, const NetworkPolicy& policy) override {
    apply_policy(native, policy, {});
  }

  Exposure expose(const std::string& native, std::uint16_t port) override {
    const Json preview =
        api_.json({.path = path_of(native) + "/ports/" + std::to_string(port) + "/preview-url"});
    return {{port,
             required_url(preview["url"], "the port's URL"),
             {{"X-Daytona-Preview-Token", api_.required(preview["token"], "a token for ports")}}}};
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    // The toolbox prefers zsh, which splits words differently.
    const std::string line = "exec /bin/sh -c '" + replace_all(command, "'", "'\\''") + "'";
    const Json done = api_.json({.method = "POST",
                                 .path = toolbox_of(native, wait_context) + "/process/execute",
                                 .json = Json::object({{"command", line}, {"timeout", 45}}),
                                 .wait_context = wait_context});
    return {static_cast<int>(done["exitCode"].number()), done["result"].text()};
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    http::Form form;
    form.add_text("files[0].path", path).add_file("files[0].file", "file", bytes);
    api_.send({.method = "POST",
               .path = toolbox_of(native, wait_context) + "/files/bulk-upload",
               .headers = form.headers(),
               .bytes = form.finish(),
               .wait_context = wait_context});
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    const std::string url = toolbox_of(native, wait_context) + "/files/download";
    return api_.send({.path = url, .query = {{"path", path}}, .wait_context = wait_context}).body;
  }

  static std::string path_of(const std::string& native) {
    return "/sandbox/" + http::url_encoded(native);
  }

  static std::string snapshot_path(const std::string& id_or_name) {
    return "/snapshots/" + http::url_encoded(id_or_name);
  }

  static bool is_restricted(const Order& order) {
    return order.network.mode == NetworkMode::deny_all;
  }

  Json describe(const std::string& native, const WaitContext& wait_context = {}) const {
    return api_.json_if_found({.path = path_of(native), .wait_context = wait_context});
  }

  Json find_snapshot(const std::string& id_or_name) const {
    return api_.json_if_found({.path = snapshot_path(id_or_name)});
  }

  std::string required_url(const Json& value, const std::string& what) const {
    std::string url = api_.required(value, what);
    while (url.ends_with('/')) url.pop_back();
    return url;
  }

  std::string toolbox_of(const std::string& native, const WaitContext& wait_context) {
    return toolboxes_.get(native, [&] {
      const Json proxy =
          api_.json({.path = path_of(native) + "/toolbox-proxy-url", .wait_context = wait_context});
      return required_url(proxy["url"], "the toolbox's URL") + "/" + http::url_encoded(native);
    });
  }

  void require_sound(const Json& thing, const std::string& what) const {
    if (!has_failed(thing)) return;
    fail(thing["state"] == "build_failed" ? ErrorCode::step_failed : ErrorCode::unavailable,
         what + " failed at daytona: " + api_.masked(thing["errorReason"].text()));
  }

  /// Unlike `await`, it gives up on one that has failed. Returns its description.
  Json bring(const std::string& native, State wanted, const WaitContext& wait_context = {}) const {
    const std::string verb = wanted == State::running ? "start" : "stop";
    Json sandbox;
    const auto has_come = [&] {
      sandbox = describe(native, wait_context);
      const State now = state_of(sandbox);
      if (now == State::gone)
        fail(ErrorCode::unavailable, "daytona destroyed the sandbox while it was to " + verb);
      require_sound(sandbox, "the sandbox");
      if (now != wanted && now != State::changing) {
        api_.send_unless(ErrorCode::conflict, {.method = "POST",
                                               .path = path_of(native) + "/" + verb,
                                               .is_repeatable = true,
                                               .wait_context = wait_context});
      }
      return now == wanted;
    };
    poll_until(has_come, "the sandbox to " + verb, wait_context);
    return sandbox;
  }

  /// Returns its id when it can be used.
  std::string await_snapshot(const std::string& id_or_name) const {
    Json snapshot;
    const auto is_active = [&] {
      snapshot = find_snapshot(id_or_name);
      require_sound(snapshot, "the snapshot " + quote(id_or_name));
      return snapshot["state"] == "active";
    };
    poll_until(is_active, "the snapshot " + quote(id_or_name) + " to be ready", {}, 2min);
    return api_.required(snapshot["id"], "the snapshot's id");
  }

  /// The part of a request to create that says what the sandbox is made from.
  Json origin_of(const Order& order) const {
    const std::string name = order.snapshot.empty() ? order.image : order.snapshot;
    if (name.empty()) return Json::object();
    const Json snapshot = find_snapshot(name);
    if (!snapshot.is_null()) {
      const std::string id = api_.required(snapshot["id"], "the snapshot's id");
      // As it becomes after two weeks without use.
      if (snapshot["state"] == "inactive")
        api_.send({.method = "POST", .path = snapshot_path(id) + "/activate"});
      return Json::object({{"snapshot", snapshot["state"] == "active" ? id : await_snapshot(id)}});
    }
    if (!order.snapshot.empty()) fail(ErrorCode::not_found, "daytona no longer has the snapshot");
    if (!has_tag_or_digest(name)) {
      fail(ErrorCode::not_found, "daytona has no snapshot " + quote(name) +
                                     "; an image from a registry needs a tag or a digest");
    }
    return size_of(order.limits)
        .with({{"buildInfo", Json::object({{"dockerfileContent", "FROM " + name + "\n"}})}});
  }

  /// One that is made from a snapshot cannot be ordered in another size than the snapshot's.
  void resize(const std::string& native, const Json& sandbox, const Json& size,
              const WaitContext& wait_context) const {
    std::vector<Json::Member> changes;
    bool needs_stop = false;
    for (const auto& [resource, amount] : size.members()) {
      const double growth = amount.number() - sandbox[resource].number();
      // A disk cannot shrink.
      if (growth == 0 || (growth < 0 && resource == "disk")) continue;
      changes.emplace_back(resource, amount);
      needs_stop = needs_stop || growth < 0 || resource == "disk";
    }
    if (changes.empty()) return;
    if (needs_stop) bring(native, State::stopped, wait_context);
    api_.send({.method = "POST",
               .path = path_of(native) + "/resize",
               .json = Json::object(changes),
               .wait_context = wait_context});
    const Json resized = bring(native, State::running, wait_context);
    // A resize that fails leaves it as it was, with no error.
    for (const auto& [resource, amount] : changes) {
      if (resized[resource] != amount)
        fail(ErrorCode::unavailable, "daytona did not change the sandbox's " + resource);
    }
  }

  /// For a call that may hold network settings.
  Json send_policy(const Call& call) const {
    try {
      return api_.json(call);
    } catch (const Refused& error) {
      if (std::string_view(error.what()).find("access is restricted") == std::string::npos) throw;
      fail(ErrorCode::unsupported,
           "daytona enforces a sandbox's own network policy only for accounts of tier 3 or above");
    }
  }

  void apply_policy(const std::string& native, const NetworkPolicy& policy,
                    const WaitContext& wait_context) const {
    send_policy({.method = "POST",
                 .path = path_of(native) + "/network-settings",
                 .json = daytona_egress(policy),
                 .is_repeatable = true,
                 .wait_context = wait_context});
  }

  /// A low tier may accept a policy at creation yet leave some hosts open, but it refuses a change.
  /// Daytona also raises the firewall in the background, and does not say if that fails.
  void confirm_policy(const std::string& native, const Order& order,
                      const WaitContext& wait_context = {}) const {
    if (is_restricted(order)) apply_policy(native, order.network, wait_context);
  }

  std::string target_;
  Api api_;
  Memo<std::string> toolboxes_;
};

}  // namespace

const Declaration& daytona() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "daytona",
      {{Capability::snapshot, disk},
       {Capability::stop, disk},
       {Capability::images, named},
       {Capability::limits, machine_size},
       {Capability::disk_limit, machine_size},
       {Capability::network, full},
       {Capability::network_rules, partial},
       {Capability::network_change, full},
       {Capability::ports, authenticated}},
      {{{"DAYTONA_API_KEY"}, Role::key},
       {{"DAYTONA_API_URL", "DAYTONA_SERVER_URL"}, Role::address, "https://app.daytona.io/api"},
       {{"DAYTONA_TARGET"}, Role::option}},
      "a stand-in that passes with the vendor's SDK, @daytona/sdk 0.227.3; not the live service",
      [](const Variables& variables) { return std::make_unique<Daytona>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
