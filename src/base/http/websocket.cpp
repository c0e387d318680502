#include "base/http/websocket.hpp"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/text/strings.hpp"

namespace sandfork::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace websocket = beast::websocket;
using BeastError = beast::error_code;

struct WebSocketUrl {
  /// The URL with `http` in place of `ws`, for libcurl.
  std::string http_url;
  std::string host;
  std::string target;
};

WebSocketUrl locate(const std::string& url) {
  const std::string lower = lower_case(url);
  if (!lower.starts_with("ws://") && !lower.starts_with("wss://"))
    fail_input(quote(url) + " does not start with ws:// or wss://");
  const std::size_t host = url.find("//") + 2;
  const std::size_t target = std::min(url.find_first_of("/?", host), url.size());
  return {"http" + url.substr(2), url.substr(host, target - host),
          (url[target] == '/' ? "" : "/") + url.substr(target)};
}

/// Makes a `RawConnection` a stream for Beast, which lets the connection's exceptions pass.
class BeastStream {
 public:
  using executor_type = asio::io_context::executor_type;  // NOLINT(*-naming): Asio's name.

  BeastStream(const std::string& http_url, const WebSocket::Options& options)
      : connection_(http_url, options.proxy, roots_for(http_url), options.wait_context) {}

  executor_type get_executor() { return context_.get_executor(); }

  std::size_t read_some(const auto& buffers) {
    const asio::mutable_buffer buffer = beast::buffers_front(buffers);
    if (buffer.size() == 0) return 0;
    const std::size_t count =
        connection_.receive({static_cast<char*>(buffer.data()), buffer.size()});
    if (count == 0) fail(ErrorCode::unavailable, "the server dropped the connection");
    return count;
  }
  std::size_t read_some(const auto& buffers, BeastError& outcome) {
    outcome = {};
    return read_some(buffers);
  }

  std::size_t write_some(const auto& buffers) {
    const std::string bytes = beast::buffers_to_string(buffers);
    connection_.send(bytes);
    return bytes.size();
  }
  std::size_t write_some(const auto& buffers, BeastError& outcome) {
    outcome = {};
    return write_some(buffers);
  }

  friend void teardown(beast::role_type, BeastStream&, BeastError& outcome) { outcome = {}; }

 private:
  RawConnection connection_;
  /// The context never runs. Beast wants one for timers that only its asynchronous calls set.
  asio::io_context context_;
};

void require(const BeastError& outcome) {
  if (outcome) fail(ErrorCode::unavailable, outcome.message());
}

}  // namespace

struct WebSocket::Parts {
  Parts(const std::string& http_url, const Options& options) : transport(http_url, options) {}

  BeastStream transport;
  websocket::stream<BeastStream&, false> stream{transport};
};

WebSocket::WebSocket(const Options& options) {
  const WebSocketUrl location = locate(options.url);
  parts_ = std::make_unique<Parts>(location.http_url, options);
  auto& stream = parts_->stream;
  stream.auto_fragment(false);
  stream.write_buffer_bytes(kChunkSize);
  stream.set_option(websocket::stream_base::decorator(
      [protocols = join(options.protocols, ", ")](websocket::request_type& request) {
        request.set("User-Agent", "sandfork");
        if (!protocols.empty()) request.set("Sec-WebSocket-Protocol", protocols);
      }));
  websocket::response_type response;
  BeastError outcome;
  stream.handshake(response, location.host, location.target, outcome);
  if (outcome == websocket::error::upgrade_declined)
    fail(ErrorCode::unavailable, "the server refused a WebSocket");
  require(outcome);
}

WebSocket::~WebSocket() = default;

void WebSocket::send(const Message& message) {
  BeastError outcome;
  parts_->stream.text(message.is_text);
  parts_->stream.write(asio::buffer(message.bytes), outcome);
  require(outcome);
}

WebSocket::Message WebSocket::receive() {
  auto& stream = parts_->stream;
  beast::flat_buffer buffer;
  BeastError outcome;
  stream.read(buffer, outcome);
  if (outcome == websocket::error::closed) {
    const websocket::close_reason& why = stream.reason();
    fail(ErrorCode::unavailable, "the server closed the WebSocket with " +
                                     std::to_string(why.code) + " " + quote(why.reason.c_str()));
  }
  require(outcome);
  return {stream.got_text(), beast::buffers_to_string(buffer.data())};
}

void WebSocket::close() {
  BeastError outcome;
  parts_->stream.close(websocket::close_code::normal, outcome);
  require(outcome);
}

}  // namespace sandfork::http
