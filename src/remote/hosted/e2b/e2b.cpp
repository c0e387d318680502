// E2B: a REST API for sandboxes, and in each a daemon, envd, for commands and files.
#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/http/body.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"
#include "remote/hosted/hosted.hpp"

namespace sandfork::remote {
namespace {

constexpr const char* kTagKey = "sandfork";
constexpr std::uint16_t kEnvdPort = 49983;

/// Each message of a Connect stream has a byte of flags and a length, and then JSON.
constexpr std::size_t kFrameHeader = 5;

std::string connect_frame(const Json& message) {
  const std::string text = message.dump();
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(text.size()));
  std::string bytes(kFrameHeader, '\0');
  std::memcpy(&bytes[1], &length, sizeof length);
  return bytes + text;
}

std::vector<std::string_view> connect_messages(std::string_view bytes) {
  std::vector<std::string_view> messages;
  while (bytes.size() >= kFrameHeader) {
    std::uint32_t length = 0;
    std::memcpy(&length, &bytes[1], sizeof length);
    const std::string_view text = bytes.substr(kFrameHeader, ntohl(length));
    messages.push_back(text);
    bytes.remove_prefix(kFrameHeader + text.size());
  }
  return messages;
}

State state_of(const Json& sandbox) {
  if (sandbox.is_null()) return State::gone;
  if (sandbox["state"] == "paused") return State::stopped;
  return sandbox["state"] == "running" ? State::running : State::changing;
}

Json egress_of(const NetworkPolicy& policy) {
  if (policy.mode == NetworkMode::allow_all) return Json::object({{"denyOut", policy.deny}});
  return Json::object({{"allowOut", policy.allow}, {"denyOut", Json::array({"0.0.0.0/0"})}});
}

class E2b final : public HostedService {
 public:
  explicit E2b(const Variables& variables)
      : HostedService({"e2b",
                       variables["E2B_API_URL"].empty() ? "https://api." + variables["E2B_DOMAIN"]
                                                        : variables["E2B_API_URL"],
                       {{"X-API-KEY", variables["E2B_API_KEY"]}}},
                      {}),
        domain_(variables["E2B_DOMAIN"]),
        sandbox_url_(variables["E2B_SANDBOX_URL"]) {}

  void require_enforceable(const NetworkPolicy& policy) const override {
    const bool is_open = policy.mode == NetworkMode::allow_all;
    // At E2B, an allow entry wins over a deny entry.
    if (!(is_open ? policy.allow : policy.deny).empty())
      fail_to_enforce("`allow` with allow-all, or `deny` with an allow list");
    for (const std::string& entry : is_open ? policy.deny : policy.allow) {
      require_plain_entry(entry);
      if (is_open && NetworkRule::parse(entry).kind != NetworkRule::Kind::subnet)
        fail_to_enforce(quote(entry) + ": it denies only addresses");
    }
  }

  std::string create(const SandboxSpec& spec) override {
    std::string base = spec.snapshot_or_image();
    if (base.empty()) base = "base";
    const Json made = api().json(
        {.method = "POST",
         .path = "/v2/sandboxes",
         .json = Json::object(
             {{"templateID", base},
              {"timeout", spec.lifetime.count()},
              // The end of a lease keeps the files, and the end of a `ttl` does not.
              {"autoPause", !spec.limits.ttl},
              {"metadata", Json::object({{kTagKey, spec.tag}})},
              {"network", egress_of(spec.network).with({{"allowPublicTraffic", false}})}}),
         .limit = std::chrono::minutes(2)});
    const std::string remote_id = api().required(made["sandboxID"], "the sandbox's id");
    access_.set(remote_id, made);
    return remote_id;
  }

  /// The sandbox is already running when `create` returns.
  void finish_creation(const std::string&, const SandboxSpec&, const WaitContext&) override {}

  State state(const std::string& remote_id) override {
    return state_of(api().json_if_found({.path = path_of(remote_id)}));
  }

  std::vector<ServiceSandbox> list() override {
    std::vector<ServiceSandbox> all;
    for_each_page([&](const std::string& cursor) {
      Headers headers;
      const Json page = api().json(
          {.path = "/v2/sandboxes", .query = {{"limit", "100"}, {"nextToken", cursor}}}, &headers);
      for (const Json& each : page.items())
        all.push_back({each["sandboxID"].text(), each["metadata"][kTagKey].text(), state_of(each)});
      return http::find_header(headers, "x-next-token").value_or("");
    });
    return all;
  }

  void destroy(const std::string& remote_id) override {
    api().send_unless(ErrorCode::not_found, {"DELETE", path_of(remote_id)});
    access_.forget(remote_id);
  }

  void renew(const std::string& remote_id) override {
    api().send({.method = "POST",
                .path = path_of(remote_id) + "/timeout",
                .json = Json::object({{"timeout", std::chrono::seconds(kLease).count()}}),
                .is_repeatable = true});
  }

  void stop(const std::string& remote_id) override {
    api().send_unless(ErrorCode::conflict, {.method = "POST",
                                            .path = path_of(remote_id) + "/pause",
                                            .json = Json::object(),
                                            .is_repeatable = true,
                                            .limit = std::chrono::minutes(5)});
  }

  void start(const std::string& remote_id, const SandboxSpec& spec) override {
    access_.set(remote_id, connect(remote_id, spec.lifetime));
  }

  std::string snapshot(const std::string& remote_id, const std::string&) override {
    const Json made = api().json({.method = "POST",
                                  .path = path_of(remote_id) + "/snapshots",
                                  .json = Json::object(),
                                  .limit = std::chrono::minutes(10)});
    return api().required(made["snapshotID"], "the snapshot's id");
  }

  void delete_snapshot(const std::string& snapshot) override {
    api().send_unless(ErrorCode::not_found,
                      {"DELETE", "/templates/" + http::url_encoded(snapshot)});
  }

  void set_network_policy(const std::string& remote_id, const NetworkPolicy& policy) override {
    api().send(
        {.method = "PUT", .path = path_of(remote_id) + "/network", .json = egress_of(policy)});
  }

  OpenedPort expose(const std::string& remote_id, std::uint16_t port) override {
    const Json access = access_to(remote_id);
    ExposedPort exposed = route(remote_id, access, port);
    exposed.headers.emplace_back("E2b-Traffic-Access-Token",
                                 api().required(access["trafficAccessToken"], "a token for ports"));
    return {exposed};
  }

 private:
  ShellResult execute(const std::string& remote_id, const std::string& command,
                      const WaitContext& wait) override {
    const std::string body = connect_frame(Json::object(
        {{"process", Json::object({{"cmd", "/bin/sh"}, {"args", Json::array({"-c", command})}})}}));
    const ApiReply reply =
        ask_envd(remote_id, {.method = "POST",
                             .path = "/process.Process/Start",
                             .headers = {{"Content-Type", "application/connect+json"},
                                         {"Connect-Protocol-Version", "1"}},
                             .bytes = body,
                             .wait = wait});
    std::string out;
    std::string err;
    for (const std::string_view text : connect_messages(reply.body)) {
      const Json message = Json::parse(text);
      const Json event = message["event"];
      out += from_base64(event["data"]["stdout"].text()).value_or("");
      err += from_base64(event["data"]["stderr"].text()).value_or("");
      // A status of 0 is left out.
      if (event["end"].is_object())
        return {static_cast<int>(event["end"]["exitCode"].number()), out + err};
      if (message["error"].is_object())
        fail(ErrorCode::unavailable, "e2b: " + api().masked(message["error"]["message"].text()));
    }
    fail(ErrorCode::unavailable, "e2b's stream ended before the command did");
  }

  void put_file(const std::string& remote_id, const std::string& path, std::string_view bytes,
                const WaitContext& wait) override {
    // The file is sent as a form, which the envd of old templates accepts too.
    http::Form form;
    form.add_file("file", path, bytes);
    ask_envd(remote_id, {.method = "POST",
                         .path = "/files",
                         .query = {{"path", path}},
                         .headers = form.headers(),
                         .bytes = form.finish(),
                         .wait = wait});
  }

  std::string get_file(const std::string& remote_id, const std::string& path,
                       const WaitContext& wait) override {
    return ask_envd(remote_id, {.path = "/files", .query = {{"path", path}}, .wait = wait}).body;
  }

  static std::string path_of(const std::string& remote_id) {
    return "/sandboxes/" + http::url_encoded(remote_id);
  }

  /// Resumes the sandbox if it is paused, and never shortens its lifetime.
  Json connect(const std::string& remote_id, std::chrono::seconds lifetime) const {
    return api().json({.method = "POST",
                       .path = "/v2" + path_of(remote_id) + "/connect",
                       .json = Json::object({{"timeout", lifetime.count()}}),
                       .is_repeatable = true,
                       .limit = std::chrono::minutes(2)});
  }

  Json access_to(const std::string& remote_id) {
    return access_.get(remote_id, [&] { return connect(remote_id, std::chrono::minutes(1)); });
  }

  ExposedPort route(const std::string& remote_id, const Json& access, std::uint16_t port) const {
    const std::string number = std::to_string(port);
    if (!sandbox_url_.empty())
      return {port, sandbox_url_, {{"E2b-Sandbox-Id", remote_id}, {"E2b-Sandbox-Port", number}}};
    const std::string domain = access["domain"].text();
    return {port,
            "https://" + number + "-" + remote_id + "." + (domain.empty() ? domain_ : domain)};
  }

  ApiReply ask_envd(const std::string& remote_id, ApiRequest call) {
    const Json access = access_to(remote_id);
    const ExposedPort envd = route(remote_id, access, kEnvdPort);
    call.path.insert(0, envd.url);
    std::ranges::copy(envd.headers, std::back_inserter(call.headers));
    call.headers.emplace_back("X-Access-Token",
                              api().required(access["envdAccessToken"], "the sandbox's token"));
    call.is_anonymous = true;
    return api().send(call);
  }

  std::string domain_;
  std::string sandbox_url_;
  /// The reply that has each sandbox's domain and tokens.
  SandboxCache<Json> access_;
};

}  // namespace

const Declaration& e2b() {
  using enum CapabilityMode;
  using Role = Variable::Role;
  static const Declaration declaration{
      "e2b",
      {{Capability::snapshot, memory},
       {Capability::live_snapshot, full},
       {Capability::stop, disk},
       {Capability::images, named},
       {Capability::network, full},
       {Capability::network_rules, partial},
       {Capability::network_change, full},
       {Capability::ports, authenticated}},
      {{{"E2B_API_KEY"}, Role::key},
       {{"E2B_DOMAIN"}, Role::address, "e2b.app"},
       {{"E2B_API_URL"}, Role::address},
       {{"E2B_SANDBOX_URL"}, Role::option}},
      "a mock service that passes with the vendor's SDK, e2b 2.62.1; not the live service",
      [](const Variables& variables) { return std::make_unique<E2b>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
