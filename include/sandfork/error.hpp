// The exception that the library throws, and the codes that classify it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sandfork {

/// The kind of a failure. The values are stable, because they cross process boundaries.
enum class ErrorCode {
  internal = 0,        ///< A fault of sandfork or of the machine.
  invalid_input = 1,   ///< A bad option, name, path or archive.
  not_found = 2,       ///< No such sandbox, snapshot, image, process, user or file.
  conflict = 3,        ///< The name is taken, or the thing is in the wrong state for this call.
  unsupported = 4,     ///< This provider or machine cannot do it.
  permission = 5,      ///< Not allowed.
  authentication = 6,  ///< The provider refused the credentials.
  exhausted = 7,       ///< Out of disk, memory or processes, or past a stated limit.
  damaged = 8,         ///< Stored data is incomplete or corrupt.
  cancelled = 9,       ///< The caller's stop token was triggered.
  timeout = 10,        ///< A wait ran out. Retryable.
  unavailable = 11,    ///< The provider cannot be reached just now. Retryable.
  rate_limited = 12,   ///< The provider wants fewer calls. Retryable.
  step_failed = 13,    ///< A step of a Dockerfile or of `prepare` failed.
};

std::string_view to_string(ErrorCode code);

/// Tells apart failures with the same code, where a caller may have to. The values are stable,
/// because they cross process boundaries.
enum class ErrorDetail : std::uint8_t {
  none = 0,
  missing_path = 1,     ///< With `not_found`: there is no such file or directory.
  missing_account = 2,  ///< With `not_found`: the sandbox has no such user or group.
  nested_too_deep = 3,  ///< With `exhausted`: the sandbox's directories are nested too deep.
  unusable_cwd = 4,     ///< A command's working directory is missing, or cannot be entered.
  process_limit = 5,    ///< With `exhausted`: the sandbox has as many processes as it may.
};

constexpr std::string_view to_string(ErrorDetail detail) {
  switch (detail) {
    case ErrorDetail::none: break;
    case ErrorDetail::missing_path: return "missing_path";
    case ErrorDetail::missing_account: return "missing_account";
    case ErrorDetail::nested_too_deep: return "nested_too_deep";
    case ErrorDetail::unusable_cwd: return "unusable_cwd";
    case ErrorDetail::process_limit: return "process_limit";
  }
  return "none";
}

/// The exception for every failure of the library. `what()` is one line that names the cause and,
/// if possible, what to do. A command that exits with a non-zero status is a result, not an
/// `Error`.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string provider = {},
        std::string operation = {});

  ErrorCode code() const noexcept { return code_; }
  /// The provider on which the call was made, such as `local`.
  const std::string& provider() const noexcept { return provider_; }
  /// The call that failed, such as `create` or `files.read`.
  const std::string& operation() const noexcept { return operation_; }
  /// Whether the same call may succeed if it is made again.
  bool retryable() const noexcept;
  ErrorDetail detail() const noexcept { return detail_; }
  /// Returns a copy that has this detail.
  Error with_detail(ErrorDetail detail) const {
    Error copy = *this;
    copy.detail_ = detail;
    return copy;
  }

 private:
  ErrorCode code_;
  ErrorDetail detail_ = ErrorDetail::none;
  std::string provider_;
  std::string operation_;
};

}  // namespace sandfork
