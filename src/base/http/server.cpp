#include "base/http/server.hpp"

#include <csignal>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/net/socket.hpp"
#include "base/sys/subordinate_ids.hpp"

namespace sandfork::http {
namespace {

constexpr std::size_t kMaxBody = std::size_t{32} << 20U;
constexpr std::size_t kMaxConnections = 32;

/// Keeps signals away from the server's threads, since they are meant for the program that uses us.
void block_signals() {
  sigset_t all{};
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

std::optional<std::string> read_whole_body(ServerConnection& connection, const RequestHead& head) {
  if (head.length > kMaxBody) return std::nullopt;
  std::string body;
  for (std::string piece; !(piece = connection.read_body()).empty();) {
    if (body.size() + piece.size() > kMaxBody) return std::nullopt;
    body += piece;
  }
  return body;
}

void send(ServerConnection& connection, Response response) {
  response.headers.emplace_back("Content-Type", response.content_type);
  response.headers.emplace_back("Content-Length", std::to_string(response.body.size()));
  connection.send_head(
      {response.status, response.status == 200 ? "OK" : "Error", std::move(response.headers)});
  connection.send_body(response.body);
}

}  // namespace

LoopbackServer::LoopbackServer(Handler handler)
    : handler_(std::move(handler)),
      path_("/" + random_id("at")),
      peers_(own_user_name()),
      listener_(make_socket(AF_INET, SOCK_STREAM)) {
  bind_to(listener_, {IpAddress::loopback(AF_INET), 0});
  TrustedPeers::require_available(listener_);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    block_signals();
    accept_until(stop, listener_, {.most = kMaxConnections},
                 [this](AcceptedConnection& accepted) { serve(accepted); });
  });
}

std::string LoopbackServer::url() const {
  return "http://127.0.0.1:" + std::to_string(local_endpoint(listener_).port) + path_;
}

void LoopbackServer::serve(AcceptedConnection& accepted) const {
  if (peers_.describe_untrusted(accepted.socket())) {
    reset_connection(accepted.socket());
    return;
  }
  ServerConnection connection(accepted.socket());
  while (auto head = connection.next_request()) {
    accepted.set_busy(true);
    const ScopeGuard idle([&] { accepted.set_busy(false); });
    if (!head->target.starts_with(path_ + "/")) {
      connection.reply(404, "Not Found", "there is nothing here");
      continue;
    }
    head->target.erase(0, path_.size());
    const auto body = read_whole_body(connection, *head);
    if (!body) {
      connection.reply(413, "Content Too Large", "a request can have at most 32 MiB");
      continue;
    }
    try {
      send(connection, handler_(*head, *body));
    } catch (const std::exception& error) {
      if (connection.has_sent_head()) throw;
      connection.reply(400, "Bad Request", error.what());
    }
  }
}

}  // namespace sandfork::http
