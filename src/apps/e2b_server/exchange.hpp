// One HTTP request to the server and its response, and the quotas for requests and memory that all
// connections share.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/limits.hpp"
#include "base/http/acceptor.hpp"
#include "base/http/body.hpp"
#include "base/http/server_connection.hpp"

namespace sandfork::e2b_server {

/// An amount that threads take shares of.
class Quota {
 public:
  explicit Quota(std::uint64_t total) : left_(total) {}

  /// One thread's share. It starts empty, and its destructor gives back what it holds.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(&quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { try_resize(0); }

    /// Returns false, and changes nothing, if too little is left.
    bool try_resize(std::uint64_t amount);
    /// Resizes the share, and waits for room only if the share is empty. Two shares that both hold
    /// something could otherwise wait for each other.
    bool resize(std::uint64_t amount, std::chrono::seconds longest_wait,
                const std::stop_token& stop);

   private:
    bool take(std::uint64_t amount);

    Quota* quota_;
    std::uint64_t amount_ = 0;
  };

 private:
  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::uint64_t left_;
};

/// How long a request can keep its connection, which decides what part of the reserve it may use.
enum class RequestKind : std::uint8_t {
  /// The request lasts as long as a client or a sandbox likes: a command, a watch, input, a file's
  /// content, or a request to a port. It cannot use the reserve.
  stream,
  /// The request ends by itself, but many can come at once: a creation, a snapshot, or any other
  /// call to a sandbox. It can use `kReserveForCalls` of the reserve.
  call,
  /// The request lists, changes or ends what exists. It can use the whole reserve.
  control,
};

struct Capacity {
  explicit Capacity(std::size_t max_connections) : requests(max_connections) {}

  Quota requests;
  Quota reserve_for_calls{kReserveForCalls};
  /// Receiving has its own quota, so that slow senders delay only other long messages.
  Quota memory_for_receiving{kMemoryForReceiving};
  Quota memory_for_json{kMemoryForJson};
};

class ApiExchange {
 public:
  ApiExchange(http::AcceptedConnection& visit, http::ServerConnection& connection,
              http::RequestHead head, Capacity& capacity);

  /// Rejects the request with 503 if the server has no room for one of its kind. Until this call,
  /// the connection may be closed to make room for another.
  void admit(RequestKind kind);

  http::ServerConnection& connection() const { return *connection_; }
  const http::RequestHead& head() const { return head_; }
  /// Returns a token that stops when the client hangs up or the server stops.
  const std::stop_token& stop() const { return stop_; }
  /// Returns the path as it was sent, without the query.
  const std::string& path() const { return path_; }
  /// `header` and `query` return the empty string for a name that is missing.
  std::string header(const std::string& lower_case_name) const;
  std::string query(const std::string& name) const;
  std::optional<std::uint64_t> query_count(const std::string& name) const;

  /// Returns the body, and decompresses it if necessary.
  http::Pieces body(std::uint64_t limit) const;
  Fields fields(std::uint64_t limit = kMaxJson);

  // The next three methods take shares of the server's memory. They may wait, and reject with 503
  // if there is none. A later call replaces the share, and the destructor gives it back.

  /// Holds memory for the text of a message that is about to be read.
  void hold_for_receiving(std::uint64_t bytes);
  /// Holds memory for parsed messages, and for replies that are being collected.
  void hold_for_json(std::uint64_t bytes);
  /// Parses a message, and holds the memory needed first for parsing and then for the result.
  Fields parse(std::string_view text);

  void reply(int status, const Json& json, Headers headers = {});
  void reply_with_text(int status, std::string_view json, Headers headers = {});
  void reply_empty() { begin(204, {}); }
  /// Sends the response's head. The caller sends the body on `connection`.
  void begin(int status, Headers headers);

  /// The status for the log. It is 0 until a response has begun.
  int sent_status = 0;
  std::string sandbox_id;

 private:
  void hold(Quota::Share& share, std::uint64_t bytes);

  http::AcceptedConnection* visit_;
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
  explicit JsonList(ApiExchange& exchange) : exchange_(&exchange) {}

  void add(const Json& item);
  std::size_t size() const { return size_; }
  /// Closes the array and returns its text. Nothing can be added afterwards.
  std::string finish();

 private:
  ApiExchange* exchange_;
  std::string text_ = "[";
  std::size_t size_ = 0;
};

}  // namespace sandfork::e2b_server
