// Holds an object of the library as the `_handle` of an object of the Python package.
#pragma once

#include <sys/types.h>

#include <future>
#include <memory>

#include "call.hpp"

namespace sandfork::python {

class Handle {
 public:
  /// Makes an instance of the package's class of that name.
  static nb::object wrap(const char* class_name, std::shared_ptr<void> object);
  /// Returns the object that `wrapper` holds. `name` is the argument's name, for an error.
  static std::shared_ptr<void> unwrap(const char* class_name, nb::handle wrapper, const char* name);

  Handle(const char* class_name, std::shared_ptr<void> object);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

 private:
  friend class BorrowedHandle;

  const char* class_name_;
  std::shared_ptr<void> object_;
  pid_t process_ = ::getpid();
};

/// Wraps an object that a callback may use until it returns. Any later use from Python is an error.
class BorrowedHandle {
 public:
  BorrowedHandle(const char* class_name, void* object);
  BorrowedHandle(const BorrowedHandle&) = delete;
  BorrowedHandle& operator=(const BorrowedHandle&) = delete;
  /// Waits for the calls that other threads are making with it.
  ~BorrowedHandle();

  const nb::object& wrapper() const { return wrapper_; }

 private:
  std::future<void> unused_;
  nb::object wrapper_;
  nb::object handle_;
};

}  // namespace sandfork::python
