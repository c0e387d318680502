#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/fd.hpp"

namespace sandfork {

/// An exclusive `flock` on a file or directory. It ends with the object or the process.
class Lock {
 public:
  static Lock acquire(int dir, const std::string& path);
  static std::optional<Lock> try_acquire(int dir, const std::string& path);

  Lock(Lock&&) noexcept = default;
  Lock& operator=(Lock&&) = delete;
  ~Lock();

 private:
  explicit Lock(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

}  // namespace sandfork
