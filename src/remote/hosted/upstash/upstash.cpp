// Upstash Box: one REST API for boxes, their commands and their files.
#include <algorithm>
#include <array>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/body.hpp"
#include "base/text/strings.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

/// The only folder that the file routes are known to reach.
constexpr const char* kHome = "/workspace/home";

struct UpstashSize {
  const char* name;
  double cpus;
  std::uint64_t memory;
  std::uint64_t disk;
};

constexpr std::uint64_t kGibibyte = std::uint64_t{1} << 30U;
constexpr std::array kSizes{UpstashSize{"small", 2, 4 * kGibibyte, 5 * kGibibyte},
                            UpstashSize{"medium", 4, 8 * kGibibyte, 10 * kGibibyte},
                            UpstashSize{"large", 8, 16 * kGibibyte, 20 * kGibibyte}};

const char* size_for(const Limits& limits) {
  for (const UpstashSize& size : kSizes) {
    if (limits.cpus <= size.cpus && limits.memory <= size.memory && limits.disk <= size.disk)
      return size.name;
  }
  fail(ErrorCode::unsupported, "upstash's largest box has 8 CPUs, 16G of memory and 20G of disk");
}

void require_runtime(const std::string& image) {
  const std::vector<std::string> languages{"node", "python", "golang", "ruby", "rust"};
  for (const std::string& language : languages) {
    if (image == language || image == language + "-alpine") return;
  }
  fail(ErrorCode::not_found, "upstash has no image " + quote(image) + "; it has " +
                                 join(languages, ", ") + ", and each with -alpine");
}

bool opens_private_addresses(const Subnet& allowed) {
  constexpr std::array kPrivate{"10.0.0.0/8",    "172.16.0.0/12",  "192.168.0.0/16", "127.0.0.0/8",
                                "100.64.0.0/10", "169.254.0.0/16", "fc00::/7",       "fe80::/10"};
  // A range of all addresses means only the internet, both to us and to Upstash.
  return allowed.prefix_bits > 0 && std::ranges::any_of(kPrivate, [&](const char* text) {
           const Subnet range = Subnet::of(text);
           return range.contains(allowed.first) || allowed.contains(range.first);
         });
}

/// Returns a CIDR range or a name in lower case, which are the only spellings that Upstash takes.
std::string spelling_of(const NetworkRule& rule) {
  if (rule.kind == NetworkRule::Kind::subnet)
    return rule.subnet.first.text() + "/" + std::to_string(rule.subnet.prefix_bits);
  return (rule.kind == NetworkRule::Kind::below_name ? "*." : "") + rule.name;
}

Json egress_of(const NetworkPolicy& policy) {
  const bool is_open = policy.mode == NetworkMode::allow_all;
  if ((is_open ? policy.deny : policy.allow).empty())
    return Json::object({{"mode", is_open ? "allow-all" : "deny-all"}});
  std::vector<std::string> names;
  std::vector<std::string> ranges;
  // A custom policy is always an allow list.
  if (is_open) ranges = {"0.0.0.0/0", "::/0"};
  for (const std::string& entry : policy.allow) {
    const NetworkRule rule = NetworkRule::parse(entry);
    (rule.kind == NetworkRule::Kind::subnet ? ranges : names).push_back(spelling_of(rule));
  }
  const auto spelled = [](const std::string& entry) {
    return spelling_of(NetworkRule::parse(entry));
  };
  return Json::object({{"mode", "custom"},
                       {"allowed_domains", names},
                       {"allowed_cidrs", ranges},
                       {"denied_cidrs", array_of(policy.deny, spelled)}});
}

State state_of(const Json& box) {
  const Json status = box["status"];
  if (box.is_null() || status == "deleted") return State::gone;
  // A failed box can still be resumed or destroyed.
  if (status == "paused" || status == "error") return State::stopped;
  return status == "idle" || status == "running" ? State::running : State::changing;
}

/// Returns the item that has that value, or null.
Json item_with(const Json& items, std::string_view key, const Json& value) {
  for (const Json& item : items.items()) {
    if (item[key] == value) return item;
  }
  return {};
}

class Upstash final : public HostedService {
 public:
  explicit Upstash(const Variables& variables)
      : HostedService({"upstash",
                       variables["UPSTASH_BOX_BASE_URL"],
                       {{"X-Box-Api-Key", variables["UPSTASH_BOX_API_KEY"]}}},
                      {.scratch = kHome}) {}

  void require_enforceable(const NetworkPolicy& policy) const override {
    for (const std::string& entry : policy.allow) {
      require_plain_entry(entry);
      const NetworkRule rule = NetworkRule::parse(entry);
      if (policy.mode == NetworkMode::allow_all ||
          (rule.kind == NetworkRule::Kind::subnet && opens_private_addresses(rule.subnet)))
        fail_to_enforce(quote(entry) + ": it opens no private address");
    }
    for (const std::string& entry : policy.deny) {
      require_plain_entry(entry);
      if (NetworkRule::parse(entry).kind != NetworkRule::Kind::subnet)
        fail_to_enforce(quote(entry) + ": it denies only addresses");
    }
  }

  void require_possible(const SandboxSpec& spec) const override {
    if (!spec.image.empty()) require_runtime(spec.image);
    size_for(spec.limits);
  }

  /// Only an ephemeral box takes a deadline, but it cannot pause, expose a port or change its
  /// policy. So we make an ordinary box, which pauses when it is idle.
  std::string create(const SandboxSpec& spec) override {
    const Json body = Json::object({{"name", spec.tag},
                                    {"snapshot_id", or_null(spec.snapshot)},
                                    {"runtime", or_null(spec.image)},
                                    {"size", size_for(spec.limits)},
                                    {"network_policy", egress_of(spec.network)}});
    const Json made =
        api().json({.method = "POST",
                    .path = spec.snapshot.empty() ? "/v2/box" : "/v2/box/from-snapshot",
                    .json = body.compact(),
                    .limit = std::chrono::minutes(2)});
    return api().required(made["id"], "the box's id");
  }

  void finish_creation(const std::string& remote_id, const SandboxSpec& spec,
                       const WaitContext& wait) override {
    await_start(remote_id, wait);
    if (!spec.snapshot.empty()) return;
    // Our usual working directory already exists as the parent of Upstash's, so take it over.
    ApiRequest claim = exec_call(
        remote_id, "[ -w /workspace ] || sudo -n chown $(id -u):$(id -g) /workspace", wait);
    claim.is_repeatable = true;
    api().send(claim);
  }

  State state(const std::string& remote_id) override { return state_of(describe(remote_id)); }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for (const Json& box : api().json({.path = "/v2/box"}).items())
      all.push_back({box["id"].text(), box["name"].text(), state_of(box)});
    return all;
  }

  void destroy(const std::string& remote_id) override {
    api().send_unless(ErrorCode::not_found, {"DELETE", path_of(remote_id)});
    exposed_.forget(remote_id);
  }

  void stop(const std::string& remote_id) override {
    // A request to a preview URL would start the box again.
    for (const Json& preview : previews_of(remote_id).items()) {
      api().send_unless(
          ErrorCode::not_found,
          {"DELETE", path_of(remote_id) + "/preview/" + std::to_string(preview["port"].count())});
    }
    exposed_.forget(remote_id);
    change_state(remote_id, "/pause");
  }

  void start(const std::string& remote_id, const SandboxSpec&) override {
    change_state(remote_id, "/resume");
    await_start(remote_id, {});
  }

  std::string snapshot(const std::string& remote_id, const std::string& tag) override {
    const auto find = [&](std::string_view key, const std::string& value) {
      return item_with(api().json({.path = path_of(remote_id) + "/snapshots"})["snapshots"], key,
                       value);
    };
    std::string id;
    // The snapshot is found by its name if the reply with its id was lost.
    ScopeGuard discard([&] { delete_snapshot(id.empty() ? find("name", tag)["id"].text() : id); });
    const Json made = api().json({.method = "POST",
                                  .path = path_of(remote_id) + "/snapshots",
                                  .json = Json::object({{"name", tag}}),
                                  .limit = std::chrono::minutes(10)});
    id = api().required(made["id"], "the snapshot's id");
    const auto is_ready = [&] {
      const Json status = find("id", id)["status"];
      if (status == "error" || status == "deleted")
        fail(ErrorCode::unavailable, "upstash failed to take the snapshot");
      return status == "ready";
    };
    if (made["status"] != "ready") poll_until(is_ready, "the snapshot to be ready");
    discard.dismiss();
    return id;
  }

  bool snapshots_when_stopped() const override { return true; }

  /// Uses the account's route, since the box's own route works only while the box exists.
  void delete_snapshot(const std::string& snapshot) override {
    // Without an id, this route deletes every snapshot of the account.
    if (snapshot.empty()) return;
    api().send_unless(ErrorCode::not_found,
                      {.method = "DELETE",
                       .path = "/v2/box/snapshots",
                       .json = Json::object({{"ids", std::vector{snapshot}}})});
  }

  void set_network_policy(const std::string& remote_id, const NetworkPolicy& policy) override {
    api().send({.method = "PUT",
                .path = path_of(remote_id) + "/config/network-policy",
                .json = egress_of(policy)});
  }

  /// Upstash shows a token once, and asking again revokes it. So ours is cached while its URL
  /// lasts.
  OpenedPort expose(const std::string& remote_id, std::uint16_t port) override {
    const auto listed = [&] { return item_with(previews_of(remote_id), "port", port); };
    const Json known = exposed_.get(remote_id, [] { return Json::object(); });
    Json preview = known[std::to_string(port)];
    if (preview["listed"].is_null() || preview["listed"] != listed()) {
      const Json made = api().json({.method = "POST",
                                    .path = path_of(remote_id) + "/preview",
                                    .json = Json::object({{"port", port}, {"bearer_token", true}}),
                                    .is_repeatable = true});
      preview = Json::object({{"url", api().required(made["url"], "the port's URL")},
                              {"token", api().required(made["token"], "a token for the port")},
                              {"listed", listed()}});
      exposed_.set(remote_id, known.with({{std::to_string(port), preview}}));
    }
    return {
        {port, preview["url"].text(), {{"Authorization", "Bearer " + preview["token"].text()}}}};
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    const Json done = api().json(exec_call(remote_id, command, wait));
    if (!done["exit_code"].is_number())
      fail(ErrorCode::unavailable, "upstash's reply lacks the command's status");
    return {static_cast<int>(done["exit_code"].number()),
            done["output"].text() + done["error"].text()};
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    http::Form form;
    form.add_text("paths", path).add_file("files", "file", bytes);
    api().send({.method = "POST",
                .path = path_of(remote_id) + "/files/upload",
                .headers = form.headers(),
                .bytes = form.finish(),
                .wait = wait});
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    return api()
        .send({.path = path_of(remote_id) + "/files/download",
               .query = {{"folder", path}},
               .wait = wait})
        .body;
  }

  static std::string path_of(const std::string& remote_id) {
    return "/v2/box/" + http::url_encoded(remote_id);
  }

  static ApiRequest exec_call(const std::string& remote_id, const std::string& command,
                              const WaitContext& wait) {
    return {.method = "POST",
            .path = path_of(remote_id) + "/exec",
            .json = Json::object({{"command", Json::array({"sh", "-c", command})}}),
            .wait = wait};
  }

  Json describe(const std::string& remote_id, const WaitContext& wait = {}) const {
    return api().json_if_found({.path = path_of(remote_id), .wait = wait});
  }

  Json previews_of(const std::string& remote_id) const {
    return api().json({.path = path_of(remote_id) + "/preview"})["previews"];
  }

  void change_state(const std::string& remote_id, const char* route) const {
    api().send_unless(ErrorCode::conflict, {.method = "POST",
                                            .path = path_of(remote_id) + route,
                                            .is_repeatable = true,
                                            .limit = std::chrono::minutes(5)});
  }

  /// Unlike `await`, this can tell a box that has failed from one that is still paused.
  void await_start(const std::string& remote_id, const WaitContext& wait) const {
    const auto has_started = [&] {
      const Json box = describe(remote_id, wait);
      if (box["status"] == "error" || state_of(box) == State::gone)
        fail(ErrorCode::unavailable, "upstash failed to start the sandbox");
      return state_of(box) == State::running;
    };
    poll_until(has_started, "the sandbox to start", wait);
  }

  /// For each box and port, the URL, the token, and how the service listed the port at that time.
  SandboxCache<Json> exposed_;
};

}  // namespace

const Declaration& upstash() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "upstash",
      {{Capability::snapshot, disk},
       {Capability::stop, disk},
       {Capability::images, named},
       {Capability::limits, machine_size},
       {Capability::disk_limit, machine_size},
       {Capability::network, full},
       {Capability::network_rules, partial},
       {Capability::network_change, full},
       {Capability::ports, authenticated}},
      {{{"UPSTASH_BOX_API_KEY"}, Role::key},
       {{"UPSTASH_BOX_BASE_URL"}, Role::address, "https://us-east-1.box.upstash.com"}},
      "a mock service that passes with the vendor's SDK, @upstash/box 0.5.5; not the live service",
      [](const Variables& variables) { return std::make_unique<Upstash>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
