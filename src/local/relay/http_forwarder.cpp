#include "local/relay/http_forwarder.hpp"

#include "base/errors.hpp"
#include "base/http/headers.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kMaxIdleClients = 32;

http::Request outgoing(http::ServerConnection& connection, const http::RequestHead& head,
                       const ForwardOptions& how) {
  http::Request request{.method = head.method,
                        .url = how.url,
                        .headers = http::end_to_end(head.headers),
                        .length = head.length,
                        .proxy = how.proxy,
                        .requester = connection.socket(),
                        .decompresses = !how.mask.is_empty()};
  for (const char* name : {"host", "content-length"}) http::erase_header(request.headers, name);
  if (head.length == 0 && !http::find_header(head.headers, "content-length")) return request;
  request.body = [&] {
    std::string piece = connection.read_body();
    how.on_request_body(piece);
    return piece;
  };
  return request;
}

}  // namespace

std::unique_ptr<http::Client> HttpForwarder::borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<http::Client>(roots_);
  std::unique_ptr<http::Client> client = std::move(idle_.back());
  idle_.pop_back();
  return client;
}

void HttpForwarder::give_back(std::unique_ptr<http::Client> client) {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() < kMaxIdleClients) idle_.push_back(std::move(client));
}

void HttpForwarder::forward(http::ServerConnection& connection, const http::RequestHead& head,
                            ForwardOptions how) {
  const auto send_head = [&](http::ResponseHead response) {
    response.reason = how.mask.apply(std::move(response.reason));
    response.headers = http::end_to_end(std::move(response.headers));
    for (auto& [name, value] : response.headers) {
      name = how.mask.apply(std::move(name));
      value = how.mask.apply(std::move(value));
    }
    how.on_head(response);
    connection.send_head(response);
  };
  const auto send_body = [&](const std::string& bytes) {
    how.on_response_body(bytes);
    connection.send_body(bytes);
  };
  try {
    std::unique_ptr<http::Client> client = borrow();
    client->send(outgoing(connection, head, how), send_head,
                 [&](std::string_view bytes) { send_body(how.mask.add(bytes)); });
    if (!connection.has_sent_head()) fail(ErrorCode::unavailable, "the server sent no response");
    give_back(std::move(client));
    send_body(how.mask.finish());
    connection.finish_response();
  } catch (const Error& error) {
    const std::string reason = how.mask.apply(error.what());
    how.on_failure(Error(error.code(), reason));
    if (connection.has_sent_head()) fail(error.code(), reason);
    connection.reply(502, "Bad Gateway", "the host could not make this request: " + reason);
  }
}

}  // namespace sandfork::relay
