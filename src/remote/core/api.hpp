// The one way in which providers talk HTTP.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"
#include "base/json/json.hpp"

namespace sandfork::remote {

struct Call {
  std::string method = "GET";
  /// Follows the base URL, unless it is a whole URL. Parts of it need `http::url_encoded`.
  std::string path{};
  /// Not yet encoded. Empty values are left out.
  Headers query{};
  Headers headers{};
  /// The body is one of these three, or there is none. With a `stream`, as in `http::Request`, the
  /// call is made once.
  Json json{};
  std::optional<std::string_view> bytes{};
  std::function<std::string()> stream{};
  /// Whether making it twice does no harm. GET, PUT and DELETE always count as that.
  bool is_repeatable = false;
  /// For a URL that is not to see the account's credentials.
  bool is_anonymous = false;
  /// For each try. Passing it is `unavailable`, and not `timeout`, which is for `patience`.
  Timeout limit = std::chrono::seconds(60);
  WaitContext wait_context{};
  /// Gets the body of a success as it comes. The call is then made once.
  Sink on_body{};
};

struct Reply {
  int status = 0;
  Headers headers{};
  std::string body{};
};

/// The service has answered, and not with a success.
class Refused : public Error {
 public:
  Refused(ErrorCode code, const std::string& message, int status)
      : Error(code, message), status_(status) {}

  int status() const { return status_; }

 private:
  int status_;
};

/// Safe to share between threads. It keeps connections, and no error of its shows a key or the
/// value of a header.
class Api {
 public:
  struct Endpoint {
    /// For messages.
    std::string name;
    std::string base_url;
    /// These two go with every call that is not anonymous.
    Headers credentials{};
    Headers query{};
    std::string unix_socket{};
  };

  explicit Api(Endpoint endpoint);

  /// Throws `Refused` unless the status is a success. It tries again after a 429, heeding
  /// `Retry-After`; and, if the call is repeatable, after a 5xx or a broken connection.
  Reply send(const Call& call) const;
  /// The same, and a body that is not JSON counts as a broken connection.
  Json json(const Call& call, Headers* headers = nullptr) const;
  /// Null if the service says `not_found`.
  Json json_if_found(const Call& call) const;
  /// Succeeds if the service refuses with this code.
  void send_unless(ErrorCode expected, const Call& call) const;
  /// One try, whatever the status.
  Reply attempt(const Call& call) const;

  /// The service's words, made fit for a message.
  std::string masked(std::string_view words, const Call& call = {}) const;
  /// A text that a reply must have. `what` names it.
  std::string required(const Json& value, const std::string& what) const;

 private:
  Reply send(const Call& call, const std::function<void(const Reply&)>& check) const;
  Refused refusal(const Call& call, const Reply& reply) const;
  std::string url_of(const Call& call) const;
  std::unique_ptr<http::Client> take_client(const std::string& url) const;

  Endpoint endpoint_;
  mutable std::mutex mutex_;
  /// Those without TLS, and those with it.
  mutable std::array<std::vector<std::unique_ptr<http::Client>>, 2> idle_;
  /// The process whose connections those are.
  mutable pid_t process_ = 0;
};

/// A proxy could not reach it, and should not see its key.
bool is_on_loopback(std::string_view url);

/// Calls `read_page` with an empty cursor, and then with each that it returns, until that is empty.
void for_each_page(const std::function<std::string(const std::string& cursor)>& read_page);

}  // namespace sandfork::remote
