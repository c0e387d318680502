// Advisory locks between processes, built on `flock`.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/sys/fd.hpp"

namespace sandfork {

/// A lock on a file or directory, which ends with the object or the process.
class Lock {
 public:
  static Lock acquire(int dir, const std::string& path);
  /// Waits for a shared lock. Returns nothing if the path is missing or has moved.
  static std::optional<Lock> share(int dir, const std::string& path);
  /// The `try_` calls return nothing if they would wait, or if the path is missing or has moved.
  static std::optional<Lock> try_acquire(int dir, const std::string& path);
  static std::optional<Lock> try_share(int dir, const std::string& path);

  Lock(Lock&&) noexcept = default;
  Lock& operator=(Lock&&) = delete;
  ~Lock();

  int fd() const { return file_.get(); }
  /// Returns whether the path still leads to the locked file.
  bool is_at(int dir, const std::string& path) const;

 private:
  explicit Lock(Fd file) : file_(std::move(file)) {}
  static std::optional<Lock> attempt(int dir, const std::string& path, int kind);

  Fd file_;
};

}  // namespace sandfork
