// Makes this process's own HTTP requests as the user's other programs would: with the host's
// certificates, and through the proxy that the environment names.
#pragma once

#include <string>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"

namespace sandfork::http {

/// Returns the certificates that a `Client` needs for this URL.
TrustedRoots roots_for(const std::string& url);

/// Follows redirects. Fails with `not_found` at a 404, and otherwise unless the status is 200.
void download(const std::string& url, const Sink& on_body, const WaitContext& wait);

/// Masks the values of a request's headers and query in `text`, since a server may quote a key.
std::string without_keys(std::string text, const std::string& url, const Env& headers);

/// Returns how long a response asks us to wait. Its `Retry-After` can be in seconds, or a date.
Timeout retry_after(const Headers& headers);

/// Returns whether a retry may succeed: the server is busy or down, or is limiting our rate.
inline bool is_transient(int status) { return status == 408 || status == 429 || status >= 500; }

/// The error for a response whose status is not a success. Its code is `unavailable`.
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

/// Posts JSON, and throws a `StatusError` with the start of the response unless that is a success.
void post_json(const std::string& url, const Env& headers, const std::string& body,
               const Sink& on_body, const WaitContext& wait);

}  // namespace sandfork::http
