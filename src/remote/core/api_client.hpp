// The HTTP client that all remote providers use, with retries, paging, polling and masking of keys.
#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"
#include "base/json/json.hpp"
#include "base/wait.hpp"

namespace sandfork::remote {

struct ApiRequest {
  std::string method = "GET";
  /// The path follows the base URL, unless it is a whole URL. Its parts need `http::url_encoded`.
  std::string path{};
  /// The query's values are not yet encoded. Empty values are left out.
  Headers query{};
  Headers headers{};
  /// At most one of `json`, `bytes` and `stream` is the body. A `stream` is never retried.
  Json json{};
  std::optional<std::string_view> bytes{};
  std::function<std::string()> stream{};
  /// Whether sending the request twice does no harm. GET, PUT and DELETE always count as
  /// repeatable.
  bool is_repeatable = false;
  /// An anonymous request is sent without the account's credentials.
  bool is_anonymous = false;
  /// The limit on each try, which fails with `unavailable`. Only `wait` can cause a `timeout`.
  Timeout limit = std::chrono::seconds(60);
  WaitContext wait{};
  /// Gets the body of a success as it comes. The request is then never retried.
  Sink on_body{};
};

struct ApiReply {
  int status = 0;
  Headers headers{};
  std::string body{};
};

/// The error for a reply whose status is not a success.
class ApiError : public Error {
 public:
  ApiError(ErrorCode code, const std::string& message, int status)
      : Error(code, message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

/// The client is thread-safe and keeps its connections. Its errors show no key or header value.
class ApiClient {
 public:
  struct Endpoint {
    /// The name of the service in messages.
    std::string name;
    std::string base_url;
    /// The credentials and the query go with every request that is not anonymous.
    Headers credentials{};
    Headers query{};
    std::string unix_socket{};
    /// If this is set, a 403 means a bad key, and this is the advice to give.
    std::string advice_for_403{};
  };

  explicit ApiClient(Endpoint endpoint);
  const std::string& name() const { return endpoint_.name; }

  /// Throws `ApiError` unless the status is a success. It tries again after a 429, heeding
  /// `Retry-After`; and, if the call is repeatable, after a 5xx or a broken connection. `check`
  /// may reject a successful reply by throwing.
  ApiReply send(const ApiRequest& call,
                const std::function<void(const ApiReply&)>& check = {}) const;
  /// Sends the request and parses the reply. A body that is not JSON counts as a broken connection.
  Json json(const ApiRequest& call, Headers* headers = nullptr) const;
  /// Returns the parsed reply, or null if the service says `not_found`.
  Json json_if_found(const ApiRequest& call) const;
  /// Sends the request, and treats a refusal with this code as a success.
  void send_unless(ErrorCode expected, const ApiRequest& call) const;
  /// Sends the request once, and returns the reply whatever its status.
  ApiReply attempt(const ApiRequest& call) const;

  /// Makes a text of the service fit for a message: short, printable and without keys.
  std::string masked(std::string_view words, const ApiRequest& call = {}) const;
  /// Returns the text of a field, or fails with `unavailable` if it is empty. `what` names it.
  std::string required(const Json& value, const std::string& what) const;

 private:
  ApiError refusal(const ApiRequest& call, const ApiReply& reply) const;
  std::string url_of(const ApiRequest& call) const;
  std::unique_ptr<http::Client> take_client(const std::string& url) const;

  Endpoint endpoint_;
  mutable std::mutex mutex_;
  /// The idle clients without TLS, and then those with it.
  mutable std::array<std::vector<std::unique_ptr<http::Client>>, 2> idle_;
  /// The process that opened the idle clients' connections.
  mutable pid_t process_ = 0;
};

/// A loopback URL bypasses the proxy, which could not reach it and should not see its key.
bool is_on_loopback(std::string_view url);

/// Calls `read_page` with an empty cursor, and then with each that it returns, until that is empty.
void for_each_page(const std::function<std::string(const std::string& cursor)>& read_page);

/// Calls `is_done` ever less often until it is true. Fails with `unavailable` after `limit`.
void poll_until(const std::function<bool()>& is_done, const std::string& what,
                const WaitContext& wait = {},
                std::chrono::seconds limit = std::chrono::minutes(10));

}  // namespace sandfork::remote
