#include "apps/e2b_server/http_error.hpp"

#include "base/errors.hpp"

namespace sandfork::e2b_server {
namespace {

int status_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_input:
    case ErrorCode::step_failed: return 400;
    case ErrorCode::permission: return 403;
    case ErrorCode::not_found: return 404;
    case ErrorCode::conflict: return 409;
    case ErrorCode::rate_limited: return 429;
    case ErrorCode::unsupported: return 501;
    case ErrorCode::cancelled:
    case ErrorCode::unavailable: return 503;
    case ErrorCode::timeout: return 504;
    case ErrorCode::exhausted: return 507;
    default: return 500;
  }
}

}  // namespace

void reject(int status, const std::string& message) { throw HttpError(status, message); }

void reject_unsupported(const std::string& what) {
  reject(501, "sandfork does not support " + what);
}

HttpError current_http_error() {
  try {
    throw;
  } catch (const HttpError& http_error) {
    return http_error;
  } catch (...) {
    const Error error = current_error();
    return {status_for(error.code()), error.what()};
  }
}

}  // namespace sandfork::e2b_server
