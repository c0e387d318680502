// Upstash Box: one REST API for boxes, their commands and their files.
#include "remote/hosted/upstash/upstash.hpp"

#include <algorithm>
#include <array>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/form.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/core/retry.hpp"

namespace sandfork::remote {
namespace {

/// The only folder that the file routes are known to reach.
constexpr const char* kHome = "/workspace/home";

struct Size {
  const char* name;
  double cpus;
  std::uint64_t memory;
  std::uint64_t disk;
};

constexpr std::uint64_t kGibibyte = std::uint64_t{1} << 30U;
constexpr std::array kSizes{Size{"small", 2, 4 * kGibibyte, 5 * kGibibyte},
                            Size{"medium", 4, 8 * kGibibyte, 10 * kGibibyte},
                            Size{"large", 8, 16 * kGibibyte, 20 * kGibibyte}};

const char* size_for(const Limits& limits) {
  for (const Size& size : kSizes) {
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
  // All addresses mean the internet, here as there.
  return allowed.prefix_bits > 0 && std::ranges::any_of(kPrivate, [&](const char* text) {
           const Subnet range = Subnet::of(text);
           return range.contains(allowed.first) || allowed.contains(range.first);
         });
}

/// A range, or a name in lower case: the only spellings that it takes.
std::string spelling_of(const Rule& rule) {
  if (rule.kind == Rule::Kind::subnet)
    return rule.subnet.first.text() + "/" + std::to_string(rule.subnet.prefix_bits);
  return (rule.kind == Rule::Kind::below_name ? "*." : "") + rule.name;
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
    const Rule rule = Rule::parse(entry);
    (rule.kind == Rule::Kind::subnet ? ranges : names).push_back(spelling_of(rule));
  }
  const auto spelled = [](const std::string& entry) { return spelling_of(Rule::parse(entry)); };
  return Json::object({{"mode", "custom"},
                       {"allowed_domains", names},
                       {"allowed_cidrs", ranges},
                       {"denied_cidrs", array_of(policy.deny, spelled)}});
}

State state_of(const Json& box) {
  const Json status = box["status"];
  if (box.is_null() || status == "deleted") return State::gone;
  // One that has failed is still there to resume or to destroy.
  if (status == "paused" || status == "error") return State::stopped;
  return status == "idle" || status == "running" ? State::running : State::changing;
}

/// Null if no item has that value.
Json item_with(const Json& items, std::string_view key, const Json& value) {
  for (const Json& item : items.items()) {
    if (item[key] == value) return item;
  }
  return {};
}

class Upstash final : public HostedService {
 public:
  explicit Upstash(const Variables& variables)
      : HostedService({.scratch = kHome}),
        api_({"upstash",
              variables["UPSTASH_BOX_BASE_URL"],
              {{"X-Box-Api-Key", variables["UPSTASH_BOX_API_KEY"]}}}) {}

  const Api& api() const override { return api_; }

  void require_enforceable(const NetworkPolicy& policy) const override {
    const auto refuse = [](const std::string& entry, const std::string& reason) {
      fail(ErrorCode::unsupported, "upstash cannot enforce " + quote(entry) + ": " + reason);
    };
    const auto parse = [&](const std::string& entry) {
      Rule rule = Rule::parse(entry);
      if (rule.port || rule.kind == Rule::Kind::anything)
        refuse(entry, "it takes no port, and no `*` alone");
      return rule;
    };
    for (const std::string& entry : policy.allow) {
      const Rule rule = parse(entry);
      if (policy.mode == NetworkMode::allow_all ||
          (rule.kind == Rule::Kind::subnet && opens_private_addresses(rule.subnet)))
        refuse(entry, "it opens no private address");
    }
    for (const std::string& entry : policy.deny) {
      if (parse(entry).kind != Rule::Kind::subnet) refuse(entry, "it denies only addresses");
    }
  }

  void require_possible(const Order& order) const override {
    if (!order.image.empty()) require_runtime(order.image);
    size_for(order.limits);
  }

  /// Only an ephemeral box takes a deadline, and that cannot be paused, expose a port or change its
  /// policy. This kind pauses when it is idle.
  std::string create(const Order& order) override {
    const Json body = Json::object({{"name", order.tag},
                                    {"snapshot_id", or_null(order.snapshot)},
                                    {"runtime", or_null(order.image)},
                                    {"size", size_for(order.limits)},
                                    {"network_policy", egress_of(order.network)}});
    const Json made =
        api_.json({.method = "POST",
                   .path = order.snapshot.empty() ? "/v2/box" : "/v2/box/from-snapshot",
                   .json = body.compact(),
                   .limit = std::chrono::minutes(2)});
    return api_.required(made["id"], "the box's id");
  }

  void finish_creation(const std::string& native, const Order& order,
                       const WaitContext& wait_context) override {
    await_start(native, wait_context);
    if (!order.snapshot.empty()) return;
    // Our usual working directory is there already, as the parent of the service's.
    Call claim = exec_call(
        native, "[ -w /workspace ] || sudo -n chown $(id -u):$(id -g) /workspace", wait_context);
    claim.is_repeatable = true;
    api_.send(claim);
  }

  State state(const std::string& native) override { return state_of(describe(native)); }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for (const Json& box : api_.json({.path = "/v2/box"}).items())
      all.push_back({box["id"].text(), box["name"].text(), state_of(box)});
    return all;
  }

  void destroy(const std::string& native) override {
    api_.send_unless(ErrorCode::not_found, {"DELETE", path_of(native)});
    exposed_.forget(native);
  }

  void stop(const std::string& native) override {
    // A request to one of these would start it again.
    for (const Json& preview : previews_of(native).items()) {
      api_.send_unless(
          ErrorCode::not_found,
          {"DELETE", path_of(native) + "/preview/" + std::to_string(preview["port"].count())});
    }
    exposed_.forget(native);
    change_state(native, "/pause");
  }

  void start(const std::string& native, const Order&) override {
    change_state(native, "/resume");
    await_start(native, {});
  }

  std::string snapshot(const std::string& native, const std::string& tag) override {
    const auto find = [&](std::string_view key, const std::string& value) {
      return item_with(api_.json({.path = path_of(native) + "/snapshots"})["snapshots"], key,
                       value);
    };
    std::string id;
    // By its name, if the answer with its id was lost.
    ScopeGuard discard([&] { delete_snapshot(id.empty() ? find("name", tag)["id"].text() : id); });
    const Json made = api_.json({.method = "POST",
                                 .path = path_of(native) + "/snapshots",
                                 .json = Json::object({{"name", tag}}),
                                 .limit = std::chrono::minutes(10)});
    id = api_.required(made["id"], "the snapshot's id");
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

  /// By the account's route, since the box's own needs the box.
  void delete_snapshot(const std::string& snapshot) override {
    // Without an id, this route deletes every snapshot of the account.
    if (snapshot.empty()) return;
    api_.send_unless(ErrorCode::not_found,
                     {.method = "DELETE",
                      .path = "/v2/box/snapshots",
                      .json = Json::object({{"ids", std::vector{snapshot}}})});
  }

  void set_network_policy(const std::string& native, const NetworkPolicy& policy) override {
    api_.send({.method = "PUT",
               .path = path_of(native) + "/config/network-policy",
               .json = egress_of(policy)});
  }

  /// A token is told once, and asking again revokes it. So ours is kept while its URL stands.
  Exposure expose(const std::string& native, std::uint16_t port) override {
    const auto listed = [&] { return item_with(previews_of(native), "port", port); };
    const Json known = exposed_.get(native, [] { return Json::object(); });
    Json preview = known[std::to_string(port)];
    if (preview["listed"].is_null() || preview["listed"] != listed()) {
      const Json made = api_.json({.method = "POST",
                                   .path = path_of(native) + "/preview",
                                   .json = Json::object({{"port", port}, {"bearer_token", true}}),
                                   .is_repeatable = true});
      preview = Json::object({{"url", api_.required(made["url"], "the port's URL")},
                              {"token", api_.required(made["token"], "a token for the port")},
                              {"listed", listed()}});
      exposed_.set(native, known.with({{std::to_string(port), preview}}));
    }
    return {
        {port, preview["url"].text(), {{"Authorization", "Bearer " + preview["token"].text()}}}};
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    const Json done = api_.json(exec_call(native, command, wait_context));
    if (!done["exit_code"].is_number())
      fail(ErrorCode::unavailable, "upstash's reply lacks the command's status");
    return {static_cast<int>(done["exit_code"].number()),
            done["output"].text() + done["error"].text()};
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    http::Form form;
    form.add_text("paths", path).add_file("files", "file", bytes);
    api_.send({.method = "POST",
               .path = path_of(native) + "/files/upload",
               .headers = form.headers(),
               .bytes = form.finish(),
               .wait_context = wait_context});
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    return api_
        .send({.path = path_of(native) + "/files/download",
               .query = {{"folder", path}},
               .wait_context = wait_context})
        .body;
  }

  static std::string path_of(const std::string& native) {
    return "/v2/box/" + http::url_encoded(native);
  }

  static Call exec_call(const std::string& native, const std::string& command,
                        const WaitContext& wait_context) {
    return {.method = "POST",
            .path = path_of(native) + "/exec",
            .json = Json::object({{"command", Json::array({"sh", "-c", command})}}),
            .wait_context = wait_context};
  }

  Json describe(const std::string& native, const WaitContext& wait_context = {}) const {
    return api_.json_if_found({.path = path_of(native), .wait_context = wait_context});
  }

  Json previews_of(const std::string& native) const {
    return api_.json({.path = path_of(native) + "/preview"})["previews"];
  }

  void change_state(const std::string& native, const char* route) const {
    api_.send_unless(ErrorCode::conflict, {.method = "POST",
                                           .path = path_of(native) + route,
                                           .is_repeatable = true,
                                           .limit = std::chrono::minutes(5)});
  }

  /// Unlike `await`, it can tell a box that has failed from one that is still paused.
  void await_start(const std::string& native, const WaitContext& wait_context) const {
    const auto has_started = [&] {
      const Json box = describe(native, wait_context);
      if (box["status"] == "error" || state_of(box) == State::gone)
        fail(ErrorCode::unavailable, "upstash failed to start the sandbox");
      return state_of(box) == State::running;
    };
    poll_until(has_started, "the sandbox to start", wait_context);
  }

  Api api_;
  /// By port: its URL and token, and how the service listed it then.
  Memo<Json> exposed_;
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
      "a stand-in that passes with the vendor's SDK, @upstash/box 0.5.5; not the live service",
      [](const Variables& variables) { return std::make_unique<Upstash>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
