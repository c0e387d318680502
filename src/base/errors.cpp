#include "base/errors.hpp"

#include <new>
#include <system_error>
#include <utility>

#include "base/log.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

ErrorCode code_for(int error) {
  switch (error) {
    case ENOENT:
    case ESRCH: return ErrorCode::not_found;
    case EACCES:
    case EPERM:
    case EROFS: return ErrorCode::permission;
    case EEXIST:
    case ENOTEMPTY:
    case EBUSY:
    case ETXTBSY: return ErrorCode::conflict;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case EINVAL: return ErrorCode::invalid_input;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
    case E2BIG:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
    case EAGAIN: return ErrorCode::exhausted;
    case ENOSYS:
    case EOPNOTSUPP:
    case EXDEV: return ErrorCode::unsupported;
    default: return ErrorCode::internal;
  }
}

}  // namespace

std::string_view to_string(ErrorCode code) {
  switch (code) {
    case ErrorCode::internal: break;
    case ErrorCode::invalid_input: return "invalid_input";
    case ErrorCode::not_found: return "not_found";
    case ErrorCode::conflict: return "conflict";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::permission: return "permission";
    case ErrorCode::authentication: return "authentication";
    case ErrorCode::exhausted: return "exhausted";
    case ErrorCode::damaged: return "damaged";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::timeout: return "timeout";
    case ErrorCode::unavailable: return "unavailable";
    case ErrorCode::rate_limited: return "rate_limited";
    case ErrorCode::step_failed: return "step_failed";
  }
  return "internal";
}

Error::Error(ErrorCode code, const std::string& message, std::string provider,
             std::string operation)
    : std::runtime_error(message),
      code_(code),
      provider_(std::move(provider)),
      operation_(std::move(operation)) {}

bool Error::retryable() const noexcept {
  return code_ == ErrorCode::timeout || code_ == ErrorCode::unavailable ||
         code_ == ErrorCode::rate_limited;
}

void fail(ErrorCode code, const std::string& message) { throw Error(code, message); }

Error errno_error(std::string_view action, std::string_view subject, int error) {
  std::string message = "cannot " + std::string(action);
  if (!subject.empty()) message += " " + quote(subject);
  return Error(code_for(error), message + ": " + std::generic_category().message(error))
      .with_detail(error == ENOENT ? ErrorDetail::missing_path : ErrorDetail::none);
}

void fail_errno(std::string_view action, std::string_view subject, int error) {
  throw errno_error(action, subject, error);
}

bool check_unless(int expected, long result, std::string_view action, std::string_view subject) {
  if (result < 0 && errno == expected) return false;
  check(result, action, subject);
  return true;
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorCode::exhausted, "out of memory"};
  } catch (const std::exception& error) {
    return {ErrorCode::internal, printable(error.what())};
  }
}

void log_current_error(SourceLine caller) noexcept {
  succeeds([&] {
    const Error error = current_error();
    if (error.code() == ErrorCode::cancelled) return;
    const std::string_view path = caller.file;
    write_log(error.what() + (" (" + std::string(path.substr(path.rfind('/') + 1))) + ":" +
              std::to_string(caller.line) + ")");
  });
}

}  // namespace sandfork
