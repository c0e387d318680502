// Reads requests from a connection, and sends each to the control API, to envd or to a sandbox's
// port. It also checks the API key, and logs and counts each request.
#include <unistd.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "api/values/destination.hpp"
#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/routes.hpp"
#include "base/errors.hpp"
#include "base/http/body.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

namespace {
struct RequestTarget {
  const char* plane() const {
    if (port == 0) return "control";
    return port == kEnvdPort ? "sandbox" : "port";
  }

  std::string sandbox{};
  /// The port in the sandbox, or 0 for the server's control API.
  std::uint16_t port = 0;
};

template <class Number>
std::string metric(const std::string& name, const std::string& type, const std::string& help,
                   const std::map<std::string, Number>& by_labels) {
  std::string text = "# HELP " + name + " " + help + "\n# TYPE " + name + " " + type + "\n";
  for (const auto& [labels, value] : by_labels)
    text.append(name).append(labels).append(" ").append(std::to_string(value)) += '\n';
  return text;
}

std::size_t resident_bytes() {
  const std::string pages = read_file(AT_FDCWD, "/proc/self/statm").value_or("0 0");
  return parse_number<std::size_t>(split(pages, ' ').at(1)).value_or(0) *
         static_cast<std::size_t>(::getpagesize());
}

std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index] == "*") {
      parts.push_back(http::url_decoded(given[index]));
    } else if (wanted[index] != given[index]) {
      return std::nullopt;
    }
  }
  return parts;
}

void route(const ServerContext& context, ApiExchange& exchange) {
  static const std::vector<Routes> groups{sandbox_routes(), template_routes()};
  const std::string& method = exchange.head().method;
  for (const Routes& routes : groups) {
    for (const ApiRoute& each : routes) {
      auto parts = each.method == method ? match(each.pattern, exchange.path()) : std::nullopt;
      if (!parts) continue;
      exchange.admit(each.kind);
      each.handle({context, &exchange, std::move(*parts)});
      if (exchange.sent_status == 0) exchange.reply_empty();
      return;
    }
  }
  if (exchange.path().starts_with("/volume")) reject_unsupported("volumes");
  // The status is not 404, which an SDK would take to mean that a sandbox or template is gone.
  reject_unsupported(method + " " + quote(exchange.path()));
}

std::string without_port(const std::string& authority) {
  return lower_case(split_port(authority).host);
}

std::uint16_t parse_port(std::string_view text) {
  const auto port = parse_number<std::uint16_t>(text);
  if (!port || *port == 0) reject(400, quote(text) + " is not a port");
  return *port;
}

/// The counters that `/metrics` reports in Prometheus's format.
class ServerMetrics {
 public:
  void count(const std::string& plane, int status, std::chrono::duration<double> time) {
    const std::string labels =
        "{plane=\"" + plane + "\",status=\"" + std::to_string(status) + "\"}";
    const std::scoped_lock lock(mutex_);
    ++requests_[labels];
    seconds_[labels] += time.count();
  }

  std::string to_text(const Registry& registry) const {
    using Counts = std::map<std::string, std::size_t>;
    const auto label = [](SandboxStatus status) {
      return "{status=\"" + std::string(to_string(status)) + "\"}";
    };
    using enum SandboxStatus;
    Counts sandboxes{{label(running), 0}, {label(paused), 0}, {label(stopped), 0}};
    for (const ServedPtr& served : registry.all()) ++sandboxes[label(served->status)];
    const std::scoped_lock lock(mutex_);
    return metric("sandfork_requests_total", "counter", "Requests that have ended.", requests_) +
           metric("sandfork_request_seconds_total", "counter", "The time that they took.",
                  seconds_) +
           metric("sandfork_connections", "gauge", "Open connections.", Counts{{"", connections}}) +
           metric("sandfork_sandboxes", "gauge", "Sandboxes of this server.", sandboxes) +
           metric("process_resident_memory_bytes", "gauge", "The server's own memory.",
                  Counts{{"", resident_bytes()}});
  }

  std::atomic<std::size_t> connections = 0;

 private:
  mutable std::mutex mutex_;
  /// The keys of both maps are Prometheus label sets.
  std::map<std::string, std::uint64_t> requests_;
  std::map<std::string, double> seconds_;
};

RequestTarget target_of(const ApiExchange& exchange, const ServerContext& context) {
  const std::string host = without_port(exchange.header("host"));
  const std::string domain = without_port(context.domain);
  const std::size_t dot = host.find('.');
  const std::string label = host.substr(0, dot);
  const bool is_below = dot != std::string::npos && host.substr(dot + 1) == domain;
  // Refuse other host names, because a web page could point its own name here (DNS rebinding).
  if (!is_below && host != domain && host != "localhost" && !IpAddress::parse(host))
    reject(421, "this server does not answer for the host " + quote(host) + "; see its --domain");

  RequestTarget target;
  const std::string named = exchange.header("e2b-sandbox-id");
  if (const std::size_t dash = label.find('-'); is_below && dash != std::string::npos) {
    target = {label.substr(dash + 1), parse_port(label.substr(0, dash))};
  } else if (!named.empty()) {
    const std::string port = exchange.header("e2b-sandbox-port");
    target = {named, port.empty() ? kEnvdPort : parse_port(port)};
  } else if (exchange.path() == "/files") {
    target.port = kEnvdPort;
  }
  // Requests from web pages may reach only a sandbox's own servers, which decide for themselves.
  if ((target.port == 0 || target.port == kEnvdPort) && !exchange.header("origin").empty())
    reject(403, "this server does not answer web pages");
  return target;
}

class Dispatcher {
 public:
  Dispatcher(ServerContext context, std::size_t max_connections)
      : context_(std::move(context)), capacity_(max_connections) {}

  void serve(http::AcceptedConnection& visit, int socket) {
    ++metrics_.connections;
    const ScopeGuard count_out([&] { --metrics_.connections; });
    http::ServerConnection connection(socket, kStallLimit);
    while (auto head = connection.next_request()) {
      // Until the request is admitted, the connection counts as the one that became idle last.
      visit.set_busy(false);
      ApiExchange exchange(visit, connection, std::move(*head), capacity_);
      if (!answer(exchange, visit)) return;
      connection.finish_response();
      visit.set_busy(false);
    }
  }

 private:
  void control(ApiExchange& exchange) {
    const std::string& path = exchange.path();
    const std::string& method = exchange.head().method;
    if (path == "/health" && (method == "GET" || method == "HEAD")) {
      exchange.reply(200, Json::object({{"status", "ok"}}));
      return;
    }
    if (path.starts_with(kBuildUploads) && method == "PUT") {
      receive_build_files(context_, exchange);
      return;
    }
    if (!is_same_secret(exchange.header("x-api-key"), context_.key) &&
        !is_same_secret(exchange.header("authorization"), "Bearer " + context_.key))
      reject(401, "the API key is missing or wrong; `sandfork serve` printed it as E2B_API_KEY");
    if (path != "/metrics") {
      route(context_, exchange);
      return;
    }
    exchange.admit(RequestKind::control);
    context_.registry->refresh_expired();
    exchange.begin(200, {{"Content-Type", "text/plain; version=0.0.4"}});
    exchange.connection().send_body(metrics_.to_text(*context_.registry));
  }

  /// Returns false if the response was cut short.
  bool answer(ApiExchange& exchange, const http::AcceptedConnection& visit) {
    const Clock::time_point began = Clock::now();
    RequestTarget target;
    bool is_whole = true;
    std::string remark;
    try {
      target = target_of(exchange, context_);
      if (target.port == 0) {
        control(exchange);
      } else if (target.port == kEnvdPort) {
        serve_envd(*context_.registry, exchange, target.sandbox);
      } else {
        const TrustedPeers* peers = context_.trusted_peers;
        proxy_to_port(*context_.registry, exchange, target.sandbox, target.port,
                      peers != nullptr ? peers->describe_untrusted(visit.socket()) : std::nullopt);
      }
    } catch (const std::exception&) {
      const HttpError http_error = current_http_error();
      is_whole = exchange.sent_status == 0;
      if (is_whole) succeeds([&] { exchange.reply(http_error.status, http_error.to_json()); });
      // Only an internal error's message is logged, because others may quote what the client sent.
      if (http_error.status == 500) remark = std::string(": ") + http_error.what();
      if (!is_whole) remark += " (cut short)";
    }
    const Clock::duration time = Clock::now() - began;
    metrics_.count(target.plane(), exchange.sent_status, time);
    // The log omits queries and the URLs of a sandbox's own servers, because they can hold secrets.
    const bool is_port = target.port != 0 && target.port != kEnvdPort;
    const std::string what = is_port ? ":" + std::to_string(target.port) : exchange.path();
    constexpr std::size_t kLongest = 200;
    context_.log(exchange.head().method.substr(0, kLongest) + " " + what.substr(0, kLongest) + " " +
                 std::to_string(exchange.sent_status) + " " + format_duration(time) +
                 (exchange.sandbox_id.empty() ? "" : " " + exchange.sandbox_id) + remark);
    return is_whole;
  }

  ServerContext context_;
  Capacity capacity_;
  ServerMetrics metrics_;
};

}  // namespace

ServeConnection make_dispatcher(ServerContext context, std::size_t max_connections) {
  return std::bind_front(&Dispatcher::serve,
                         std::make_shared<Dispatcher>(std::move(context), max_connections));
}

}  // namespace sandfork::e2b_server
