// The exception with which a handler rejects a request, and the HTTP status of each `ErrorCode`.
#pragma once

#include <stdexcept>
#include <string>

#include "base/json/json.hpp"

namespace sandfork::e2b_server {

struct HttpError : std::runtime_error {
  HttpError(int http_status, const std::string& message)
      : std::runtime_error(message), status(http_status) {}

  Json to_json() const { return Json::object({{"code", status}, {"message", what()}}); }

  int status;
};

[[noreturn]] void reject(int status, const std::string& message);
[[noreturn]] void reject_unsupported(const std::string& what);
/// Converts the exception that is being handled.
HttpError current_http_error();

}  // namespace sandfork::e2b_server
