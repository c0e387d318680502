#pragma once

#include <stdexcept>
#include <string>

#include "base/json/json.hpp"

namespace sandfork::e2b_server {

/// A failure, with the HTTP status that the client gets.
struct Rejection : std::runtime_error {
  Rejection(int http_status, const std::string& message)
      : std::runtime_error(message), status(http_status) {}

  Json to_json() const { return Json::object({{"code", status}, {"message", what()}}); }

  int status;
};

[[noreturn]] void reject(int status, const std::string& message);
[[noreturn]] void reject_unsupported(const std::string& what);
/// The exception being handled.
Rejection current_rejection();

}  // namespace sandfork::e2b_server
