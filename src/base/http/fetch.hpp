// Requests that this process makes for itself, as the user's other programs would: with the host's
// certificates, and through the proxy that its variables name.
#pragma once

#include <string>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"

namespace sandfork::http {

/// For a `Client` that goes to this URL.
TrustedRoots roots_for(const std::string& url);

/// Follows redirects. Fails with `not_found` at a 404, and otherwise unless the status is 200.
void download(const std::string& url, const Sink& on_body, const WaitContext& wait_context);

/// A server may quote the key that it refuses, so this masks the values of a request's headers and
/// query.
std::string without_keys(std::string text, const std::string& url, const Env& headers);

/// How long a response asks us to wait. Its `Retry-After` can be in seconds, or a date.
Timeout retry_after(const Headers& headers);

/// Whether the same request may succeed later: the server is busy or down, or limits our rate.
inline bool is_transient(int status) { return status == 408 || status == 429 || status >= 500; }

/// A response whose status is no success. Its code is `unavailable`.
class StatusError : public Error {
 public:
  StatusError(const ResponseHead& head, const std::string& message)
      : Error(ErrorCode::unavailable, message),
        status_(head.status),
        retry_after_(http::retry_after(head.headers)) {}

  int status() const { return status_; }
  Timeout retry_after() const { return retry_after_; }

 private:
  int status_;
  Timeout retry_after_;
};

/// Throws a `StatusError` with the start of the response, unless the status is a success.
void post_json(const std::string& url, const Env& headers, const std::string& body,
               const Sink& on_body, const WaitContext& wait_context);

}  // namespace sandfork::http
