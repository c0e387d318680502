// Throwing `Error` with a message that says what was tried on what.
#pragma once

#include <cerrno>
#include <concepts>
#include <string>
#include <string_view>

#include <sandfork/error.hpp>

namespace sandfork {

[[noreturn]] void fail(ErrorCode code, const std::string& message);

/// Throws "cannot ACTION 'SUBJECT': REASON", with the code that fits `error`.
[[noreturn]] void fail_errno(std::string_view action, std::string_view subject = {},
                             int error = errno);

/// Passes on the result of a system call, unless it is a failure.
template <std::signed_integral Result>
Result check(Result result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) fail_errno(action, subject);
  return result;
}

/// As `check`, but returns false if the call failed with `expected`.
bool check_unless(int expected, long result, std::string_view action,
                  std::string_view subject = {});

/// The exception being handled, as an `Error`.
Error current_error();

/// Puts "cannot WHAT: " before the message of any failure but a cancellation.
template <std::invocable Action>
auto trying_to(const std::string& what, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    fail(error.code(), "cannot " + what + ": " + error.what());
  }
}

/// Runs clean-up whose failure must not hide the failure, or the result, that led to it.
template <std::invocable Action>
void best_effort(const Action& action) noexcept {
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): that is the job.
  }
}

/// Undoes something when a scope is left, unless `dismiss` was called.
template <std::invocable Action>
class [[nodiscard]] ScopeGuard {
 public:
  explicit ScopeGuard(Action action) : action_(std::move(action)) {}
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
  ~ScopeGuard() {
    if (armed_) best_effort(action_);
  }

  void dismiss() { armed_ = false; }

 private:
  Action action_;
  bool armed_ = true;
};

}  // namespace sandfork
