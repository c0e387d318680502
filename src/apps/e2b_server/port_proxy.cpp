// Forwards HTTP requests to the servers that run in a sandbox.
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <thread>

#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/routes.hpp"
#include "base/errors.hpp"
#include "base/http/client.hpp"
#include "base/http/headers.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr const char* kTrafficToken = "e2b-traffic-access-token";

std::string head_for_sandbox(const ApiExchange& exchange, const SandboxSettings& settings,
                             std::uint16_t port) {
  const http::RequestHead& head = exchange.head();
  Headers headers = http::end_to_end(head.headers);
  for (const char* name : {kTrafficToken, "e2b-sandbox-id", "e2b-sandbox-port", "expect"})
    http::erase_header(headers, name);
  if (const std::string mask = settings.network["maskRequestHost"].text(); !mask.empty()) {
    http::erase_header(headers, "host");
    headers.emplace_back("X-Forwarded-Host", exchange.header("host"));
    headers.emplace_back("Host", replace_all(mask, "${PORT}", std::to_string(port)));
  }
  const std::string upgrade = exchange.header("upgrade");
  if (!upgrade.empty()) headers.emplace_back("Upgrade", upgrade);
  headers.emplace_back("Connection", upgrade.empty() ? "close" : "Upgrade");
  if (!head.length) headers.emplace_back("Transfer-Encoding", "chunked");
  std::string text = head.method + " " + head.target + " HTTP/1." + (head.is_http_1_1 ? "1" : "0");
  for (const auto& [name, value] : headers) text.append("\r\n").append(name).append(": ") += value;
  return text + "\r\n\r\n";
}

/// Returns an empty piece at the end, and sets `was_reset` if that was a reset.
std::string receive(int socket, const std::stop_token& stop, bool* was_reset = nullptr) {
  std::string piece(std::size_t{64} << 10U, '\0');
  wait_for(socket, POLLIN, {.stop = stop});
  const ssize_t count = ::recv(socket, piece.data(), piece.size(), 0);
  if (count < 0 && was_reset != nullptr) *was_reset = true;
  piece.resize(count < 0 ? 0 : static_cast<std::size_t>(count));
  return piece;
}

[[noreturn]] void reject_closed_port(std::uint16_t port) {
  reject(502, "The sandbox is running but port is not open: " + std::to_string(port));
}

Fd connect_to_port(const Sandbox& sandbox, std::uint16_t port) {
  const std::string url = sandbox.ports().expose(port, {.until_stop = true}).url;
  try {
    return http::open_connection(url, "");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable) throw;
    reject_closed_port(port);  // The relay's reset can come before we see that it had accepted.
  }
}

/// Resets a connection, after a wait for the client to receive what a reset would discard.
void reset_after_delivery(int socket) {
  using namespace std::chrono_literals;
  const Deadline deadline = deadline_after(10s);
  int queued = 0;
  while (::ioctl(socket, SIOCOUTQ, &queued) == 0 && queued > 0 && !has_passed(deadline)) {
    if (wait_for(socket, 0, {.deadline = deadline_after(5ms)})) break;
  }
  reset_connection(socket);
}

void send_request(int inner, ApiExchange& exchange, const std::string& head) {
  const auto send = [&](std::string_view bytes) { http::send_all(inner, bytes, kStallLimit); };
  try {
    send(head);
    for (bool is_last = false; !is_last;) {
      const std::string piece = exchange.connection().read_body();
      is_last = piece.empty();
      send(exchange.head().length ? piece : http::as_chunk(piece));
    }
  } catch (const Error&) {
    ::shutdown(inner, SHUT_WR);  // The server may have answered without reading it all.
  }
}

}  // namespace

void proxy_to_port(Registry& registry, ApiExchange& exchange, const std::string& id,
                   std::uint16_t port, const std::optional<std::string>& other_user) {
  const ServedPtr served = registry.find(id);
  // The sandbox's id is no secret on this machine, since the command lines of clients show it.
  if (served && other_user &&
      !is_same_secret(exchange.header(kTrafficToken), served->traffic_token))
    reject(403,
           "the sandbox's ports are closed to " + *other_user +
               " without the header e2b-traffic-access-token; a server with a --domain opens them");
  if (served && !served->settings.has_public_ports() &&
      !is_same_secret(exchange.header(kTrafficToken), served->traffic_token))
    reject(403, "the sandbox's ports need its token in the header e2b-traffic-access-token");
  exchange.admit(RequestKind::stream);
  const Sandbox sandbox = require_running(registry, id);
  exchange.sandbox_id = id;
  const Fd inner = connect_to_port(sandbox, port);
  send_request(inner.get(), exchange, head_for_sandbox(exchange, served->settings, port));

  std::string first;
  while (first.find('\n') == std::string::npos) {
    const std::string piece = receive(inner.get(), exchange.stop());
    if (piece.empty() && first.empty()) reject_closed_port(port);
    first += piece;
    if (piece.empty() || first.size() > 2 * http::kMaxHead) break;
  }
  const auto status =
      first.starts_with("HTTP/1.") && first.find('\n') != std::string::npos
          ? parse_number<int>(first.substr(std::min<std::size_t>(9, first.size()), 3))
          : std::nullopt;
  if (!status) reject(502, "what listens on the port " + std::to_string(port) + " is not HTTP");
  exchange.sent_status = *status;
  const bool is_upgraded = *status == 101;
  if (!is_upgraded) first.insert(first.find('\n') + 1, "Connection: close\r\n");

  const std::string early = exchange.connection().hand_over();
  const int outer = exchange.connection().socket();
  std::jthread inbound;
  if (is_upgraded) {
    inbound = std::jthread([&](const std::stop_token& stop) {
      succeeds([&] {
        http::send_all(inner.get(), early, kStallLimit);
        for (std::string piece; !(piece = receive(outer, stop)).empty();)
          http::send_all(inner.get(), piece, kStallLimit);
      });
      ::shutdown(inner.get(), SHUT_WR);
    });
  }
  const ScopeGuard wake([&] { ::shutdown(inner.get(), SHUT_RDWR); });
  bool was_reset = false;
  for (; !first.empty(); first = receive(inner.get(), exchange.stop(), &was_reset))
    http::send_all(outer, first, kStallLimit);
  // A body that has no length would look whole if we closed in the usual way.
  if (was_reset) reset_after_delivery(outer);
}

}  // namespace sandfork::e2b_server
