// Runs one call from Python into the library, and handles its cancellation, callbacks and failure.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include "gil.hpp"

namespace sandfork::python {

/// Returns the token that stops the calls of this thread. It belongs to its asyncio task, its
/// attempt, or Ctrl-C.
std::stop_token current_stop();

class StopScope {
 public:
  explicit StopScope(std::stop_token stop);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

 private:
  std::stop_token before_;
};

/// A Python exception on its way through the library.
struct PythonException : std::runtime_error {
  explicit PythonException(const nb::python_error& error);

  SharedObject exception;
};

class NativeCall {
 public:
  /// Runs `body`, and turns each failure into a Python exception.
  static nb::object make(const std::function<nb::object(NativeCall&)>& body);
  /// Runs `code` with the GIL, for the library on any thread. Where the library promises a callback
  /// on the caller's thread, it runs on the Python caller's thread. What it raises is thrown as
  /// `PythonException`.
  static void call_back(const std::function<void()>& code);

  /// Runs `action` without the GIL. A signal whose handler raises stops it.
  void wait_for(const std::function<void()>& action);

 private:
  NativeCall() = default;
  void wait_with_signals(const std::function<void()>& action);
  void check_signals();
  void run_for_worker(const std::function<void()>& code);
  void note(const PythonException& raised);
  [[noreturn]] void raise_current_failure() const;

  std::stop_source stop_;
  std::thread::id caller_ = std::this_thread::get_id();
  /// An exception such as KeyboardInterrupt, which is raised whatever the outcome of the call.
  SharedObject interruption_;
  /// The exception of a callback, which the library may have wrapped in an error of its own.
  SharedObject cause_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::packaged_task<void()>> callback_;
  bool is_done_ = false;
};

/// Calls a Python function, with the GIL.
nb::object invoke(const SharedObject& function, const nb::tuple& arguments);

/// Returns a class or a function of the Python package.
nb::object import_from(const char* module, const char* name);

}  // namespace sandfork::python
