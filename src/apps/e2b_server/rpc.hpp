// One call in the Connect RPC protocol, with JSON messages. The SDKs use it to talk to envd.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sandfork/process.hpp>

#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {

class Rpc {
 public:
  explicit Rpc(ApiExchange& exchange);

  const std::stop_token& stop() const { return exchange_->stop(); }

  /// Reads the only message of the call.
  Fields request();
  /// Reads the next message of a stream, or returns nothing at its end.
  std::optional<Fields> next_request();
  /// Returns the client's time limit for the call.
  Timeout timeout() const;

  /// Sends a message. Only a streaming call can send more than one.
  void send(const Json& message);
  /// Returns a list for `send_list`, which sends it as the only member of a message.
  JsonList new_list() const { return JsonList(*exchange_); }
  void send_list(const std::string& name, JsonList& list);
  /// Calls `wait` until it returns, and sends `keepalive` whenever it runs out of time instead.
  void await(const Json& keepalive, Deadline deadline,
             const std::function<void(const ReadOptions&)>& wait);

  /// Ends the call, with an empty message if the handler has sent none.
  void finish();
  void fail(const HttpError& http_error);

 private:
  /// Returns false if the body ends first.
  bool buffer(std::size_t count);
  void send_text(const std::string& message);
  void send_envelope(char flags, const std::string& text);

  ApiExchange* exchange_;
  bool is_stream_;
  http::Pieces body_;
  std::string unread_;
};

}  // namespace sandfork::e2b_server
