// Throws `Error` with a message that says what was tried on what, and handles failures in clean-up.
#pragma once

#include <cerrno>
#include <concepts>
#include <string>
#include <string_view>

#include <sandfork/error.hpp>

namespace sandfork {

[[noreturn]] void fail(ErrorCode code, const std::string& message);

/// Throws an `invalid_input` error.
[[noreturn]] inline void fail_input(const std::string& message) {
  fail(ErrorCode::invalid_input, message);
}

/// Returns the error "cannot ACTION 'SUBJECT': REASON", with the code that fits `error`.
Error errno_error(std::string_view action, std::string_view subject, int error);
/// Throws that error.
[[noreturn]] void fail_errno(std::string_view action, std::string_view subject = {},
                             int error = errno);

/// Passes on the result of a system call, unless it is a failure.
template <std::signed_integral Result>
Result check(Result result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) fail_errno(action, subject);
  return result;
}

/// Returns false if the call failed with `expected`, and throws if it failed in any other way.
bool check_unless(int expected, long result, std::string_view action,
                  std::string_view subject = {});

/// Returns the exception that is being handled, as an `Error`.
Error current_error();

/// Puts "cannot WHAT: " before the message of any failure but a cancellation.
template <std::invocable Action>
auto trying_to(const std::string& what, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    throw Error(error.code(), "cannot " + what + ": " + error.what()).with_detail(error.detail());
  }
}

/// Returns the action's result, or an empty one (false, null) if the action fails with `expected`.
template <std::invocable Action>
auto unless_error(ErrorCode expected, const Action& action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() != expected) throw;
    return decltype(action())();
  }
}

/// The line of the caller. `std::source_location` would also put each caller's whole signature,
/// with its template arguments, into the program.
struct SourceLine {
  explicit SourceLine(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}

  const char* file;
  int line;
};

/// Writes the exception being handled to the log, unless it is a cancellation.
void log_current_error(SourceLine caller = SourceLine()) noexcept;

/// Runs work whose failure no caller can act on, such as clean-up. A failure goes to the log.
template <std::invocable Action>
void best_effort(const Action& action, SourceLine caller = SourceLine()) noexcept {
  try {
    action();
  } catch (...) {
    log_current_error(caller);
  }
}

/// Runs work whose failure is an expected answer and no fault, so that nothing is logged.
template <std::invocable Action>
bool succeeds(const Action& action) noexcept {
  try {
    action();
    return true;
  } catch (...) {
    return false;
  }
}

/// Undoes something when a scope is left, unless `dismiss` was called.
template <std::invocable Action>
class [[nodiscard]] ScopeGuard {
 public:
  explicit ScopeGuard(Action action, SourceLine caller = SourceLine())
      : action_(std::move(action)), caller_(caller) {}
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
  ~ScopeGuard() {
    if (armed_) best_effort(action_, caller_);
  }

  void dismiss() { armed_ = false; }

 private:
  Action action_;
  SourceLine caller_;
  bool armed_ = true;
};

}  // namespace sandfork
