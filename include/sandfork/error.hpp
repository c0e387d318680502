#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace sandfork {

/// The values are stable: they cross process boundaries.
enum class ErrorCode {
  internal = 0,        ///< A fault of ours or of the machine.
  invalid_input = 1,   ///< A bad option, name, path or archive.
  not_found = 2,       ///< No such sandbox, snapshot, image, process, user or file.
  conflict = 3,        ///< The name is taken, or the thing is in the wrong state for this call.
  unsupported = 4,     ///< This provider or machine cannot do it.
  permission = 5,      ///< Not allowed.
  authentication = 6,  ///< The provider refused the credentials.
  exhausted = 7,       ///< Out of disk, memory or processes, or past a stated limit.
  damaged = 8,         ///< Stored data is not whole.
  cancelled = 9,       ///< The caller's stop token was triggered.
  timeout = 10,        ///< Retryable.
  unavailable = 11,    ///< Retryable.
  rate_limited = 12,   ///< Retryable.
  step_failed = 13,    ///< A step of a Dockerfile or of `prepare` failed.
};

std::string_view to_string(ErrorCode code);

/// Every failure of the library. `what()` is one line that names the cause and, where there is
/// one, the way out. A command that exits with a non-zero status is a result, not an `Error`.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string provider = {},
        std::string operation = {});

  ErrorCode code() const noexcept { return code_; }
  /// Such as `local`.
  const std::string& provider() const noexcept { return provider_; }
  /// Such as `create` or `files.read`.
  const std::string& operation() const noexcept { return operation_; }
  /// Whether the same call may succeed if it is made again.
  bool retryable() const noexcept;

 private:
  ErrorCode code_;
  std::string provider_;
  std::string operation_;
};

}  // namespace sandfork
