#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "apps/e2b_server/capacity.hpp"
#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/limits.hpp"
#include "base/http/acceptor.hpp"
#include "base/http/body.hpp"
#include "base/http/server_connection.hpp"

namespace sandfork::e2b_server {

/// One request and its response.
class Exchange {
 public:
  Exchange(http::Visit& visit, http::ServerConnection& connection, http::RequestHead head,
           Capacity& capacity);

  /// Rejects the request with 503 if the server has no room for one of its kind. Until this call,
  /// the connection may be closed to make room for another.
  void admit(RequestKind kind);

  http::ServerConnection& connection() const { return *connection_; }
  const http::RequestHead& head() const { return head_; }
  /// Is triggered when the client hangs up, or the server stops.
  const std::stop_token& stop() const { return stop_; }
  /// As it was sent, without the query.
  const std::string& path() const { return path_; }
  /// These two are empty if there is none.
  std::string header(const std::string& lower_case_name) const;
  std::string query(const std::string& name) const;
  std::optional<std::uint64_t> query_count(const std::string& name) const;

  /// Decompressed, if it came so.
  http::Pieces body(std::uint64_t limit) const;
  Fields fields(std::uint64_t limit = kMaxJson);

  // These take shares of the server's memory. They may wait for it, and reject with 503 if there is
  // none. The next call replaces a share, and the end of the exchange gives it back.

  /// For the text of a message that is about to be read.
  void hold_for_receiving(std::uint64_t bytes);
  /// For parsed messages, and replies that are being collected.
  void hold_for_json(std::uint64_t bytes);
  /// Holds the memory that it needs, first for parsing and then for the result.
  Fields parse(std::string_view text);

  void reply(int status, const Json& json, Headers headers = {});
  void reply_with_text(int status, std::string_view json, Headers headers = {});
  void reply_empty() { begin(204, {}); }
  /// For a body that follows on `connection`.
  void begin(int status, Headers headers);

  /// For the log: 0 until a response has begun.
  int sent_status = 0;
  std::string sandbox_id;

 private:
  void hold(Quota::Share& share, std::uint64_t bytes);

  http::Visit* visit_;
  http::ServerConnection* connection_;
  http::RequestHead head_;
  std::stop_token stop_;
  std::string path_;
  Quota::Share request_;
  Quota::Share reserved_request_;
  Quota::Share receiving_;
  Quota::Share json_;
};

/// An array for a reply that can be long. It is kept as text, which takes far less memory than
/// values do, and that memory counts against the server's limit.
class JsonList {
 public:
  explicit JsonList(Exchange& exchange) : exchange_(&exchange) {}

  void add(const Json& item);
  std::size_t size() const { return size_; }
  /// Nothing is added after this.
  std::string finish();

 private:
  Exchange* exchange_;
  std::string text_ = "[";
  std::size_t size_ = 0;
};

}  // namespace sandfork::e2b_server
