// Takes and releases the GIL safely, also while the interpreter exits.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>

namespace sandfork::python {

namespace nb = nanobind;

/// An exiting Python ends each other thread that asks for the GIL by unwinding it, which through a
/// destructor would abort the process. Such a thread sleeps here until the exit.
template <class Action>
auto or_sleep_until_exit(const Action& action) noexcept {
  try {
    return action();
  } catch (const abi::__forced_unwind&) {
    for (;;) ::pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    or_sleep_until_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = or_sleep_until_exit([] { return PyGILState_Ensure(); });
};

/// A reference that any thread may copy and drop, without the GIL.
using SharedObject = std::shared_ptr<PyObject>;

inline SharedObject share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* pointer) {
            const WithGil gil;
            Py_DECREF(pointer);
          }};
}

}  // namespace sandfork::python
