// Daytona: a REST API for sandboxes, and behind a proxy each one's toolbox, for commands and files.
// What it calls a snapshot is both our snapshot and our named image.
#include <algorithm>
#include <cmath>

#include <sandfork/network.hpp>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/body.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

constexpr const char* kTagKey = "sandfork";

/// A list can be narrowed only by a label's whole value.
Json common_labels() { return Json::object({{"created-by", "sandfork"}}); }

/// Whether a sandbox or a snapshot is in a state of failure.
bool has_failed(const Json& resource) {
  return resource["state"] == "error" || resource["state"] == "build_failed";
}

bool is_archived(const Json& sandbox) {
  return sandbox["state"] == "archived" || sandbox["state"] == "archiving";
}

State state_of(const Json& sandbox) {
  const std::string state = sandbox["state"].text();
  if (sandbox.is_null() || state == "destroyed" || sandbox["desiredState"] == "destroyed")
    return State::gone;
  if (state == "started") return State::running;
  // A failed sandbox can still be listed and destroyed. Starting it tells why it failed.
  if (state == "stopped" || state == "paused" || is_archived(sandbox) || has_failed(sandbox))
    return State::stopped;
  return State::changing;
}

/// Returns the limits rounded up to whole CPUs and GiB.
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

constexpr std::size_t kMostSubnets = 10;
constexpr std::size_t kMostNames = 100;

bool allows(const NetworkPolicy& policy, const std::string& name) {
  return std::ranges::any_of(policy.allow, [&](const std::string& entry) {
    return NetworkRule::parse(entry).covers_name(name);
  });
}

class Daytona final : public HostedService {
 public:
  explicit Daytona(const Variables& variables)
      : HostedService({"daytona",
                       variables["DAYTONA_API_URL"],
                       {{"Authorization", "Bearer " + variables["DAYTONA_API_KEY"]}}},
                      {}),
        target_(variables["DAYTONA_TARGET"]) {}

  void require_enforceable(const NetworkPolicy& policy) const override { egress_of(policy); }

  std::string create(const SandboxSpec& spec) override {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(spec.lifetime).count();
    Json body = origin_of(spec).with(
        {{"name", spec.tag},
         {"labels", common_labels().with({{kTagKey, spec.tag}})},
         {"target", or_null(target_)},
         {"public", false},
         // Each call to the toolbox restarts this clock, so there is nothing to renew.
         {"autoStopInterval", minutes},
         {"autoDeleteInterval", -1},
         {"ttlMinutes", spec.limits.ttl ? Json(minutes) : Json()}});
    if (is_restricted(spec)) body = body.with(egress_of(spec.network).members());
    const Json made =
        send_policy({.method = "POST", .path = "/sandbox", .json = body.compact(), .limit = 2min});
    return api().required(made["id"], "the sandbox's id");
  }

  void finish_creation(const std::string& remote_id, const SandboxSpec& spec,
                       const WaitContext& wait) override {
    resize(remote_id, bring_to(remote_id, State::running, wait), size_of(spec.limits), wait);
    confirm_policy(remote_id, spec, wait);
  }

  State state(const std::string& remote_id) override { return state_of(describe(remote_id)); }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for_each_page([&](const std::string& cursor) {
      const Json page = api().json(
          {.path = "/sandbox",
           .query = {{"labels", common_labels().dump()}, {"limit", "100"}, {"cursor", cursor}}});
      for (const Json& each : page["items"].items())
        all.push_back({each["id"].text(), each["labels"][kTagKey].text(), state_of(each)});
      return page["nextCursor"].text();
    });
    return all;
  }

  void destroy(const std::string& remote_id) override {
    const auto is_accepted = [&] {
      try {
        api().send_unless(ErrorCode::not_found, {"DELETE", path_of(remote_id)});
        return true;
      } catch (const ApiError& error) {
        // Daytona refuses during any change of state, including the sandbox's destruction.
        if (error.code() != ErrorCode::conflict) throw;
        return state(remote_id) == State::gone;
      }
    };
    poll_until(is_accepted, "daytona to let the sandbox be destroyed", {}, 1min);
    toolboxes_.forget(remote_id);
  }

  void stop(const std::string& remote_id) override { bring_to(remote_id, State::stopped); }

  void start(const std::string& remote_id, const SandboxSpec& spec) override {
    bring_to(remote_id, State::running);
    confirm_policy(remote_id, spec);
  }

  std::string snapshot(const std::string& remote_id, const std::string& tag) override {
    const Json sandbox = describe(remote_id);
    if (is_archived(sandbox)) bring_to(remote_id, State::running);
    // A running VM can be saved only with its memory, which would bring its processes back.
    if (sandbox["sandboxClass"] == "linux-vm") bring_to(remote_id, State::stopped);

    ScopeGuard discard([&] {
      if (const Json partial = find_snapshot(tag); !partial.is_null())
        delete_snapshot(partial["id"].text());
    });
    const auto is_busy = [&] { return describe(remote_id)["state"] == "snapshotting"; };
    try {
      api().send({.method = "POST",
                  .path = path_of(remote_id) + "/snapshot",
                  .json = Json::object({{"name", tag}})});
    } catch (const Error& error) {
      // The snapshot may have begun even though the reply was lost.
      if (error.code() != ErrorCode::unavailable || !is_busy()) throw;
    }
    poll_until(std::not_fn(is_busy), "the snapshot to be taken", {}, 30min);
    const std::string id = await_snapshot(tag);
    discard.dismiss();
    return id;
  }

  bool snapshots_when_stopped() const override { return true; }

  void delete_snapshot(const std::string& snapshot) override {
    api().send_unless(ErrorCode::not_found, {"DELETE", snapshot_path(snapshot)});
  }

  void set_network_policy(const std::string& remote_id, const NetworkPolicy& policy) override {
    apply_policy(remote_id, policy, {});
  }

  OpenedPort expose(const std::string& remote_id, std::uint16_t port) override {
    const Json preview = api().json(
        {.path = path_of(remote_id) + "/ports/" + std::to_string(port) + "/preview-url"});
    return {{port,
             required_url(preview["url"], "the port's URL"),
             {{"X-Daytona-Preview-Token", api().required(preview["token"], "a token for ports")}}}};
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    // The toolbox prefers zsh, which splits words differently.
    const std::string line = "exec /bin/sh -c '" + replace_all(command, "'", "'\\''") + "'";
    const Json done = api().json({.method = "POST",
                                  .path = toolbox_of(remote_id, wait) + "/process/execute",
                                  .json = Json::object({{"command", line}, {"timeout", 45}}),
                                  .wait = wait});
    return {static_cast<int>(done["exitCode"].number()), done["result"].text()};
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    http::Form form;
    form.add_text("files[0].path", path).add_file("files[0].file", "file", bytes);
    api().send({.method = "POST",
                .path = toolbox_of(remote_id, wait) + "/files/bulk-upload",
                .headers = form.headers(),
                .bytes = form.finish(),
                .wait = wait});
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    const std::string url = toolbox_of(remote_id, wait) + "/files/download";
    return api().send({.path = url, .query = {{"path", path}}, .wait = wait}).body;
  }

  static std::string path_of(const std::string& remote_id) {
    return "/sandbox/" + http::url_encoded(remote_id);
  }

  static std::string snapshot_path(const std::string& id_or_name) {
    return "/snapshots/" + http::url_encoded(id_or_name);
  }

  static bool is_restricted(const SandboxSpec& spec) {
    return spec.network.mode == NetworkMode::deny_all;
  }

  Json describe(const std::string& remote_id, const WaitContext& wait = {}) const {
    return api().json_if_found({.path = path_of(remote_id), .wait = wait});
  }

  Json find_snapshot(const std::string& id_or_name) const {
    return api().json_if_found({.path = snapshot_path(id_or_name)});
  }

  std::string required_url(const Json& value, const std::string& what) const {
    std::string url = api().required(value, what);
    while (url.ends_with('/')) url.pop_back();
    return url;
  }

  std::string toolbox_of(const std::string& remote_id, const WaitContext& wait) {
    return toolboxes_.get(remote_id, [&] {
      const Json proxy =
          api().json({.path = path_of(remote_id) + "/toolbox-proxy-url", .wait = wait});
      return required_url(proxy["url"], "the toolbox's URL") + "/" + http::url_encoded(remote_id);
    });
  }

  void require_not_failed(const Json& resource, const std::string& what) const {
    if (!has_failed(resource)) return;
    fail(resource["state"] == "build_failed" ? ErrorCode::step_failed : ErrorCode::unavailable,
         what + " failed at daytona: " + api().masked(resource["errorReason"].text()));
  }

  /// Starts or stops the sandbox, waits for that, and returns its description. Fails if it has
  /// failed.
  Json bring_to(const std::string& remote_id, State wanted, const WaitContext& wait = {}) const {
    const std::string verb = wanted == State::running ? "start" : "stop";
    Json sandbox;
    const auto has_come = [&] {
      sandbox = describe(remote_id, wait);
      const State now = state_of(sandbox);
      if (now == State::gone)
        fail(ErrorCode::unavailable, "daytona destroyed the sandbox before it could " + verb);
      require_not_failed(sandbox, "the sandbox");
      if (now != wanted && now != State::changing) {
        api().send_unless(ErrorCode::conflict, {.method = "POST",
                                                .path = path_of(remote_id) + "/" + verb,
                                                .is_repeatable = true,
                                                .wait = wait});
      }
      return now == wanted;
    };
    poll_until(has_come, "the sandbox to " + verb, wait);
    return sandbox;
  }

  /// Returns the snapshot's id once it can be used.
  std::string await_snapshot(const std::string& id_or_name) const {
    Json snapshot;
    const auto is_active = [&] {
      snapshot = find_snapshot(id_or_name);
      require_not_failed(snapshot, "the snapshot " + quote(id_or_name));
      return snapshot["state"] == "active";
    };
    poll_until(is_active, "the snapshot " + quote(id_or_name) + " to be ready", {}, 2min);
    return api().required(snapshot["id"], "the snapshot's id");
  }

  /// Returns the part of a request to create that says what the sandbox is made from.
  Json origin_of(const SandboxSpec& spec) const {
    const std::string& name = spec.snapshot_or_image();
    if (name.empty()) return Json::object();
    const Json snapshot = find_snapshot(name);
    if (!snapshot.is_null()) {
      const std::string id = api().required(snapshot["id"], "the snapshot's id");
      // A snapshot becomes inactive after two weeks without use.
      if (snapshot["state"] == "inactive")
        api().send({.method = "POST", .path = snapshot_path(id) + "/activate"});
      return Json::object({{"snapshot", snapshot["state"] == "active" ? id : await_snapshot(id)}});
    }
    if (!spec.snapshot.empty()) fail(ErrorCode::not_found, "daytona no longer has the snapshot");
    if (!has_tag_or_digest(name)) {
      fail(ErrorCode::not_found, "daytona has no snapshot " + quote(name) +
                                     "; an image from a registry needs a tag or a digest");
    }
    return size_of(spec.limits)
        .with({{"buildInfo", Json::object({{"dockerfileContent", "FROM " + name + "\n"}})}});
  }

  /// A sandbox that is made from a snapshot starts at the snapshot's size, so it is resized later.
  void resize(const std::string& remote_id, const Json& sandbox, const Json& size,
              const WaitContext& wait) const {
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
    if (needs_stop) bring_to(remote_id, State::stopped, wait);
    api().send({.method = "POST",
                .path = path_of(remote_id) + "/resize",
                .json = Json::object(changes),
                .wait = wait});
    const Json resized = bring_to(remote_id, State::running, wait);
    // A resize that fails leaves the sandbox as it was, with no error.
    for (const auto& [resource, amount] : changes) {
      if (resized[resource] != amount)
        fail(ErrorCode::unavailable, "daytona did not change the sandbox's " + resource);
    }
  }

  /// Returns all of Daytona's network settings, so that none is left from an earlier policy.
  /// Fails with `unsupported` if they cannot express the policy exactly.
  Json egress_of(const NetworkPolicy& policy) const {
    const bool is_open = policy.mode == NetworkMode::allow_all;
    if (!policy.deny.empty() || (is_open && !policy.allow.empty()))
      fail_to_enforce("`deny`, or `allow` with allow-all");
    std::vector<std::string> subnets;
    std::vector<std::string> names;
    for (const std::string& entry : policy.allow) {
      const NetworkRule rule = NetworkRule::parse(entry);
      require_plain_entry(entry);
      if (rule.kind == NetworkRule::Kind::subnet) {
        if (rule.subnet.first.family() != AF_INET)
          fail_to_enforce(quote(entry) + ": it takes no IPv6");
        subnets.push_back(rule.subnet.aligned().text());
      } else if (allows(policy, rule.name)) {
        names.push_back(rule.kind == NetworkRule::Kind::below_name ? "*." + rule.name : rule.name);
      } else {
        fail_to_enforce(quote(entry) + ": it would open " + quote(rule.name) +
                        " too, so allow that as well");
      }
    }
    if (!subnets.empty() && !names.empty())
      fail_to_enforce("names and addresses in one allow list");
    if (subnets.size() > kMostSubnets || names.size() > kMostNames) {
      fail_to_enforce("more than " + std::to_string(kMostSubnets) + " addresses or " +
                      std::to_string(kMostNames) + " names");
    }
    return Json::object({{"networkBlockAll", !is_open && policy.allow.empty()},
                         {"networkAllowList", join(subnets, ",")},
                         {"domainAllowList", join(names, ",")}});
  }

  /// Sends a request that may hold network settings, and explains a refusal of those.
  Json send_policy(const ApiRequest& call) const {
    try {
      return api().json(call);
    } catch (const ApiError& error) {
      if (std::string_view(error.what()).find("access is restricted") == std::string::npos) throw;
      fail(ErrorCode::unsupported,
           "daytona enforces a sandbox's own network policy only for accounts of tier 3 or above");
    }
  }

  void apply_policy(const std::string& remote_id, const NetworkPolicy& policy,
                    const WaitContext& wait) const {
    send_policy({.method = "POST",
                 .path = path_of(remote_id) + "/network-settings",
                 .json = egress_of(policy),
                 .is_repeatable = true,
                 .wait = wait});
  }

  /// A low tier may accept a policy at creation yet leave some hosts open, but it refuses a change.
  /// Daytona also raises the firewall in the background, and does not say if that fails.
  void confirm_policy(const std::string& remote_id, const SandboxSpec& spec,
                      const WaitContext& wait = {}) const {
    if (is_restricted(spec)) apply_policy(remote_id, spec.network, wait);
  }

  std::string target_;
  SandboxCache<std::string> toolboxes_;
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
      "a mock service that passes with the vendor's SDK, @daytona/sdk 0.227.3; not the live "
      "service",
      [](const Variables& variables) { return std::make_unique<Daytona>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
