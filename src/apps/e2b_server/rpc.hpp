// The Connect protocol, with JSON messages.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include <sandfork/process.hpp>

#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {

class Rpc {
 public:
  explicit Rpc(Exchange& exchange);

  const std::stop_token& stop() const { return exchange_->stop(); }

  /// For a call that takes one.
  Fields request();
  /// For a stream of them. Returns nothing at its end.
  std::optional<Fields> next_request();
  /// The client's time limit for the call.
  Timeout timeout() const;

  /// The only one, unless the call is a stream.
  void send(const Json& message);
  /// For a message whose only member is a list that can be long.
  JsonList new_list() const { return JsonList(*exchange_); }
  void send_list(const std::string& name, JsonList& list);
  /// Calls `wait` until it returns, and sends `keepalive` whenever it runs out of time instead.
  void await(const Json& keepalive, Deadline deadline,
             const std::function<void(const ReadOptions&)>& wait);

  void finish() { end_with(Json::object()); }
  void fail(const Rejection& rejection);

 private:
  /// Returns false if the body ends first.
  bool buffer(std::size_t count);
  void send_text(const std::string& message);
  void send_envelope(char flags, const std::string& text);
  void end_with(const Json& outcome);

  Exchange* exchange_;
  bool is_stream_;
  http::Pieces body_;
  std::string unread_;
};

}  // namespace sandfork::e2b_server
