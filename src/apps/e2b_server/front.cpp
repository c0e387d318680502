#include "apps/e2b_server/front.hpp"

#include <algorithm>

#include "api/values/destination.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/keys.hpp"
#include "apps/e2b_server/port_proxy.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

struct Front::Target {
  const char* plane() const {
    if (port == 0) return "control";
    return port == kEnvdPort ? "sandbox" : "port";
  }

  std::string sandbox{};
  /// 0 for the server itself.
  std::uint16_t port = 0;
};

namespace {

std::string without_port(const std::string& authority) {
  return lower_case(split_port(authority).host);
}

std::uint16_t parse_port(std::string_view text) {
  const auto port = parse_number<std::uint16_t>(text);
  if (!port || *port == 0) reject(400, quote(text) + " is not a port");
  return *port;
}

}  // namespace

Front::Target Front::target_of(const Exchange& exchange) const {
  const std::string host = without_port(exchange.header("host"));
  const std::string domain = without_port(services_.domain);
  const std::size_t dot = host.find('.');
  const std::string label = host.substr(0, dot);
  const bool is_below = dot != std::string::npos && host.substr(dot + 1) == domain;
  // A name that someone else controls could be pointed here from a page in the user's browser.
  if (!is_below && host != domain && host != "localhost" && !IpAddress::parse(host))
    reject(421, "this server does not answer for the host " + quote(host) + "; see its --domain");

  Target target;
  const std::string named = exchange.header("e2b-sandbox-id");
  if (const std::size_t dash = label.find('-'); is_below && dash != std::string::npos) {
    target = {label.substr(dash + 1), parse_port(label.substr(0, dash))};
  } else if (!named.empty()) {
    const std::string port = exchange.header("e2b-sandbox-port");
    target = {named, port.empty() ? kEnvdPort : parse_port(port)};
  } else if (exchange.path() == "/files") {
    target.port = kEnvdPort;
  }
  // What a sandbox serves judges pages itself.
  if ((target.port == 0 || target.port == kEnvdPort) && !exchange.header("origin").empty())
    reject(403, "this server does not answer web pages");
  return target;
}

void Front::control(Exchange& exchange) {
  const std::string& path = exchange.path();
  const std::string& method = exchange.head().method;
  if (path == "/health" && (method == "GET" || method == "HEAD")) {
    exchange.reply(200, Json::object({{"status", "ok"}}));
    return;
  }
  if (path.starts_with(kLayerUploads) && method == "PUT") {
    receive_layer(services_, exchange);
    return;
  }
  if (!is_same_secret(exchange.header("x-api-key"), services_.key) &&
      !is_same_secret(exchange.header("authorization"), "Bearer " + services_.key))
    reject(401, "the API key is missing or wrong; `sandfork serve` printed it as E2B_API_KEY");
  if (path != "/metrics") {
    route(services_, exchange);
    return;
  }
  exchange.admit(RequestKind::control);
  services_.leases->catch_up_with_deadlines();
  exchange.begin(200, {{"Content-Type", "text/plain; version=0.0.4"}});
  exchange.connection().send_body(statistics_.to_text(*services_.leases));
}

bool Front::answer(Exchange& exchange, const http::Visit& visit) {
  const Clock::time_point began = Clock::now();
  Target target;
  bool is_whole = true;
  std::string remark;
  try {
    target = target_of(exchange);
    if (target.port == 0) {
      control(exchange);
    } else if (target.port == kEnvdPort) {
      serve_envd(*services_.leases, exchange, target.sandbox);
    } else {
      const OwnPeers* peers = services_.own_peers;
      proxy_to_port(*services_.leases, exchange, target.sandbox, target.port,
                    peers != nullptr ? peers->stranger_at(visit.socket()) : std::nullopt);
    }
  } catch (const std::exception&) {
    const Rejection rejection = current_rejection();
    is_whole = exchange.sent_status == 0;
    if (is_whole) best_effort([&] { exchange.reply(rejection.status, rejection.to_json()); });
    // Other messages may quote what the client sent.
    if (rejection.status == 500) remark = std::string(": ") + rejection.what();
    if (!is_whole) remark += " (cut short)";
  }
  const Clock::duration time = Clock::now() - began;
  statistics_.count(target.plane(), exchange.sent_status, time);
  // No query, and nothing of a sandbox's own URLs: secrets travel there.
  const bool is_port = target.port != 0 && target.port != kEnvdPort;
  const std::string what = is_port ? ":" + std::to_string(target.port) : exchange.path();
  constexpr std::size_t kLongest = 200;
  services_.log(exchange.head().method.substr(0, kLongest) + " " + what.substr(0, kLongest) + " " +
                std::to_string(exchange.sent_status) + " " + format_duration(time) +
                (exchange.sandbox_id.empty() ? "" : " " + exchange.sandbox_id) + remark);
  return is_whole;
}

void Front::serve(http::Visit& visit, int socket) {
  ++statistics_.connections;
  const ScopeGuard count_out([&] { --statistics_.connections; });
  http::ServerConnection connection(socket, kStallLimit);
  while (auto head = connection.next_request()) {
    // Until the request is admitted, the connection counts as the one that became idle last.
    visit.set_busy(false);
    Exchange exchange(visit, connection, std::move(*head), capacity_);
    if (!answer(exchange, visit)) return;
    connection.finish_response();
    visit.set_busy(false);
  }
}

}  // namespace sandfork::e2b_server
