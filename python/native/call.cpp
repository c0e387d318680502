#include "call.hpp"

#include <chrono>
#include <utility>

#include "base/errors.hpp"

namespace sandfork::python {
namespace {

constexpr std::chrono::milliseconds kBetweenSignalChecks{20};

thread_local std::stop_token thread_stop;
/// The call whose action this thread is running.
thread_local NativeCall* thread_call = nullptr;

[[noreturn]] void raise(nb::handle exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

nb::object text(std::string_view bytes) {
  return nb::bytes(bytes.data(), bytes.size()).attr("decode")("utf-8", "replace");
}

std::string describe(nb::handle exception) {
  return nb::bytes(import_from("sandfork._errors", "describe")(exception)).c_str();
}

}  // namespace

std::stop_token current_stop() { return thread_stop; }

StopScope::StopScope(std::stop_token stop) : before_(std::exchange(thread_stop, std::move(stop))) {}
StopScope::~StopScope() { thread_stop = std::move(before_); }

PythonException::PythonException(const nb::python_error& error)
    : std::runtime_error(describe(error.value())), exception(share(error.value())) {}

nb::object NativeCall::make(const std::function<nb::object(NativeCall&)>& body) {
  NativeCall call;
  const std::stop_callback follow(thread_stop, [&] { call.stop_.request_stop(); });
  const StopScope scope(call.stop_.get_token());
  nb::object result;
  try {
    result = body(call);
  } catch (...) {
    if (!call.interruption_) call.raise_current_failure();
  }
  if (call.interruption_) raise(call.interruption_.get());
  return result;
}

void NativeCall::raise_current_failure() const {
  try {
    throw;
  } catch (const nb::python_error&) {
    throw;
  } catch (const nb::builtin_exception&) {
    throw;
  } catch (const PythonException& raised) {
    raise(raised.exception.get());
  } catch (const std::exception&) {
    const Error error = current_error();
    const nb::object exception = import_from("sandfork._errors", "make")(
        text(to_string(error.code())), text(error.what()), text(error.provider()),
        text(error.operation()), text(to_string(error.detail())));
    if (cause_) exception.attr("__cause__") = nb::handle(cause_.get());
    raise(exception);
  }
}

void NativeCall::wait_for(const std::function<void()>& action) {
  const auto as_this_call = [&, stop = thread_stop] {
    const StopScope scope(stop);
    NativeCall* const outer = std::exchange(thread_call, this);
    const ScopeGuard restore([&] { thread_call = outer; });
    action();
  };
  const WithoutGil released;
  const bool is_main_thread = ::gettid() == ::getpid();
  is_main_thread ? wait_with_signals(as_this_call) : as_this_call();
}

/// Python runs signal handlers only on its main thread, so a worker runs the action meanwhile.
void NativeCall::wait_with_signals(const std::function<void()>& action) {
  std::exception_ptr failure;
  std::jthread worker([&] {
    try {
      action();
    } catch (...) {
      failure = std::current_exception();
    }
    {
      const std::scoped_lock lock(mutex_);
      is_done_ = true;
    }
    changed_.notify_one();
  });
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kBetweenSignalChecks, [this] { return is_done_ || callback_; });
    if (is_done_) break;
    auto callback = std::exchange(callback_, std::nullopt);
    lock.unlock();
    if (callback) (*callback)();
    check_signals();
  }
  worker.join();
  if (failure) std::rethrow_exception(failure);
}

void NativeCall::check_signals() {
  const WithGil gil;
  if (PyErr_CheckSignals() == 0) return;
  interruption_ = share(nb::python_error().value());
  stop_.request_stop();
}

void NativeCall::run_for_worker(const std::function<void()>& code) {
  std::future<void> outcome;
  {
    const std::scoped_lock lock(mutex_);
    outcome = callback_.emplace(code).get_future();
  }
  changed_.notify_one();
  outcome.get();
}

void NativeCall::note(const PythonException& raised) {
  cause_ = raised.exception;
  if (PyErr_GivenExceptionMatches(cause_.get(), PyExc_Exception) != 0) return;
  interruption_ = cause_;
  stop_.request_stop();
}

void NativeCall::call_back(const std::function<void()>& code) {
  NativeCall* const call = thread_call;
  // A callback that runs after a stop is clean-up, such as `pre_teardown`, and is not cancelled.
  const std::stop_token stop = thread_stop.stop_requested() ? std::stop_token() : thread_stop;
  const auto with_gil = [&] {
    const WithGil gil;
    const StopScope scope(stop);
    try {
      code();
    } catch (const nb::python_error& error) {
      const PythonException raised(error);
      if (call != nullptr) call->note(raised);
      throw PythonException(raised);
    }
  };
  const bool is_on_worker = call != nullptr && call->caller_ != std::this_thread::get_id();
  is_on_worker ? call->run_for_worker(with_gil) : with_gil();
}

nb::object invoke(const SharedObject& function, const nb::tuple& arguments) {
  nb::object result = nb::steal(
      or_sleep_until_exit([&] { return PyObject_CallObject(function.get(), arguments.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

nb::object import_from(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

}  // namespace sandfork::python
