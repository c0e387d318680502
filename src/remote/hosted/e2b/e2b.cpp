// E2B: a REST API for sandboxes, and in each a daemon, envd, for commands and files.
#include "remote/hosted/e2b/e2b.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/http/form.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"
#include "remote/core/hosted_service.hpp"

namespace sandfork::remote {
namespace {

constexpr const char* kTagKey = "sandfork";
constexpr std::uint16_t kEnvdPort = 49983;

/// A message of a Connect stream: a byte of flags, a length, and JSON.
constexpr std::size_t kEnvelopeHead = 5;

std::string in_envelope(const Json& message) {
  const std::string text = message.dump();
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(text.size()));
  std::string bytes(kEnvelopeHead, '\0');
  std::memcpy(&bytes[1], &length, sizeof length);
  return bytes + text;
}

std::vector<std::string_view> open_envelopes(std::string_view bytes) {
  std::vector<std::string_view> messages;
  while (bytes.size() >= kEnvelopeHead) {
    std::uint32_t length = 0;
    std::memcpy(&length, &bytes[1], sizeof length);
    const std::string_view text = bytes.substr(kEnvelopeHead, ntohl(length));
    messages.push_back(text);
    bytes.remove_prefix(kEnvelopeHead + text.size());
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
      : HostedService({}),
        domain_(variables["E2B_DOMAIN"]),
        sandbox_url_(variables["E2B_SANDBOX_URL"]),
        api_(
            {"e2b",
             variables["E2B_API_URL"].empty() ? "https://api." + domain_ : variables["E2B_API_URL"],
             {{"X-API-KEY", variables["E2B_API_KEY"]}}}) {}

  const Api& api() const override { return api_; }

  void require_enforceable(const NetworkPolicy& policy) const override {
    const auto refuse = [](const std::string& what) {
      fail(ErrorCode::unsupported, "e2b cannot enforce " + what);
    };
    const bool is_open = policy.mode == NetworkMode::allow_all;
    // There, what is allowed wins over what is denied.
    if (!(is_open ? policy.allow : policy.deny).empty())
      refuse("`allow` with allow-all, or `deny` with an allow list");
    for (const std::string& entry : is_open ? policy.deny : policy.allow) {
      const Rule rule = Rule::parse(entry);
      if (rule.port || rule.kind == Rule::Kind::anything)
        refuse(quote(entry) + ": it takes no port, and no `*` alone");
      if (is_open && rule.kind != Rule::Kind::subnet)
        refuse(quote(entry) + ": it denies only addresses");
    }
  }

  std::string create(const Order& order) override {
    std::string base = order.snapshot.empty() ? order.image : order.snapshot;
    if (base.empty()) base = "base";
    const Json made = api_.json(
        {.method = "POST",
         .path = "/v2/sandboxes",
         .json = Json::object(
             {{"templateID", base},
              {"timeout", order.lifetime.count()},
              // A lease that runs out keeps the files. A `ttl` does not.
              {"autoPause", !order.limits.ttl},
              {"metadata", Json::object({{kTagKey, order.tag}})},
              {"network", egress_of(order.network).with({{"allowPublicTraffic", false}})}}),
         .limit = std::chrono::minutes(2)});
    const std::string native = api_.required(made["sandboxID"], "the sandbox's id");
    access_.set(native, made);
    return native;
  }

  /// It is running when `create` returns.
  void finish_creation(const std::string&, const Order&, const WaitContext&) override {}

  State state(const std::string& native) override {
    return state_of(api_.json_if_found({.path = path_of(native)}));
  }

  std::vector<Listed> list() override {
    std::vector<Listed> all;
    for_each_page([&](const std::string& cursor) {
      Headers headers;
      const Json page = api_.json(
          {.path = "/v2/sandboxes", .query = {{"limit", "100"}, {"nextToken", cursor}}}, &headers);
      for (const Json& each : page.items())
        all.push_back({each["sandboxID"].text(), each["metadata"][kTagKey].text(), state_of(each)});
      return http::find_header(headers, "x-next-token").value_or("");
    });
    return all;
  }

  void destroy(const std::string& native) override {
    api_.send_unless(ErrorCode::not_found, {"DELETE", path_of(native)});
    access_.forget(native);
  }

  void renew(const std::string& native) override {
    api_.send({.method = "POST",
               .path = path_of(native) + "/timeout",
               .json = Json::object({{"timeout", std::chrono::seconds(kLease).count()}}),
               .is_repeatable = true});
  }

  void stop(const std::string& native) override {
    api_.send_unless(ErrorCode::conflict, {.method = "POST",
                                           .path = path_of(native) + "/pause",
                                           .json = Json::object(),
                                           .is_repeatable = true,
                                           .limit = std::chrono::minutes(5)});
  }

  void start(const std::string& native, const Order& order) override {
    access_.set(native, connect(native, order.lifetime));
  }

  std::string snapshot(const std::string& native, const std::string&) override {
    const Json made = api_.json({.method = "POST",
                                 .path = path_of(native) + "/snapshots",
                                 .json = Json::object(),
                                 .limit = std::chrono::minutes(10)});
    return api_.required(made["snapshotID"], "the snapshot's id");
  }

  void delete_snapshot(const std::string& snapshot) override {
    api_.send_unless(ErrorCode::not_found, {"DELETE", "/templates/" + http::url_encoded(snapshot)});
  }

  void set_network_policy(const std::string& native, const NetworkPolicy& policy) override {
    api_.send({.method = "PUT", .path = path_of(native) + "/network", .json = egress_of(policy)});
  }

  Exposure expose(const std::string& native, std::uint16_t port) override {
    const Json access = access_to(native);
    ExposedPort exposed = route(native, access, port);
    exposed.headers.emplace_back("E2b-Traffic-Access-Token",
                                 api_.required(access["trafficAccessToken"], "a token for ports"));
    return {exposed};
  }

 private:
  Executed execute(const std::string& native, const std::string& command,
                   const WaitContext& wait_context) override {
    const std::string body = in_envelope(Json::object(
        {{"process", Json::object({{"cmd", "/bin/sh"}, {"args", Json::array({"-c", command})}})}}));
    const Reply reply = ask_envd(native, {.method = "POST",
                                          .path = "/process.Process/Start",
                                          .headers = {{"Content-Type", "application/connect+json"},
                                                      {"Connect-Protocol-Version", "1"}},
                                          .bytes = body,
                                          .wait_context = wait_context});
    std::string out;
    std::string err;
    for (const std::string_view text : open_envelopes(reply.body)) {
      const Json message = Json::parse(text);
      const Json event = message["event"];
      out += from_base64(event["data"]["stdout"].text()).value_or("");
      err += from_base64(event["data"]["stderr"].text()).value_or("");
      // A status of 0 is left out.
      if (event["end"].is_object())
        return {static_cast<int>(event["end"]["exitCode"].number()), out + err};
      if (message["error"].is_object())
        fail(ErrorCode::unavailable, "e2b: " + api_.masked(message["error"]["message"].text()));
    }
    fail(ErrorCode::unavailable, "e2b's stream ended before the command did");
  }

  void put_file(const std::string& native, const std::string& path, std::string_view bytes,
                const WaitContext& wait_context) override {
    // As a form, which the envd of old templates takes too.
    http::Form form;
    form.add_file("file", path, bytes);
    ask_envd(native, {.method = "POST",
                      .path = "/files",
                      .query = {{"path", path}},
                      .headers = form.headers(),
                      .bytes = form.finish(),
                      .wait_context = wait_context});
  }

  std::string get_file(const std::string& native, const std::string& path,
                       const WaitContext& wait_context) override {
    return ask_envd(native,
                    {.path = "/files", .query = {{"path", path}}, .wait_context = wait_context})
        .body;
  }

  static std::string path_of(const std::string& native) {
    return "/sandboxes/" + http::url_encoded(native);
  }

  /// Resumes it if it is paused, and never shortens its time.
  Json connect(const std::string& native, std::chrono::seconds lifetime) const {
    return api_.json({.method = "POST",
                      .path = "/v2" + path_of(native) + "/connect",
                      .json = Json::object({{"timeout", lifetime.count()}}),
                      .is_repeatable = true,
                      .limit = std::chrono::minutes(2)});
  }

  Json access_to(const std::string& native) {
    return access_.get(native, [&] { return connect(native, std::chrono::minutes(1)); });
  }

  ExposedPort route(const std::string& native, const Json& access, std::uint16_t port) const {
    const std::string number = std::to_string(port);
    if (!sandbox_url_.empty())
      return {port, sandbox_url_, {{"E2b-Sandbox-Id", native}, {"E2b-Sandbox-Port", number}}};
    const std::string domain = access["domain"].text();
    return {port, "https://" + number + "-" + native + "." + (domain.empty() ? domain_ : domain)};
  }

  Reply ask_envd(const std::string& native, Call call) {
    const Json access = access_to(native);
    const ExposedPort envd = route(native, access, kEnvdPort);
    call.path.insert(0, envd.url);
    std::ranges::copy(envd.headers, std::back_inserter(call.headers));
    call.headers.emplace_back("X-Access-Token",
                              api_.required(access["envdAccessToken"], "the sandbox's token"));
    call.is_anonymous = true;
    return api_.send(call);
  }

  std::string domain_;
  std::string sandbox_url_;
  Api api_;
  /// The reply that has a sandbox's domain and tokens.
  Memo<Json> access_;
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
      "a stand-in that passes with the vendor's SDK, e2b 2.62.1; not the live service",
      [](const Variables& variables) { return std::make_unique<E2b>(variables); }};
  return declaration;
}

}  // namespace sandfork::remote
