#pragma once

#include <functional>

#include "base/sys/fd.hpp"

namespace sandfork::local_provider {

/// A descriptor that `fork` does not pass on. A child that kept the end of a command's stdin, as a
/// worker of Python's `multiprocessing` would, keeps that command waiting for more.
class UnsharedFd {
 public:
  /// No thread forks while `obtain` runs.
  explicit UnsharedFd(const std::function<Fd()>& obtain);
  UnsharedFd(const UnsharedFd&) = delete;
  UnsharedFd& operator=(const UnsharedFd&) = delete;
  ~UnsharedFd();

  const Fd& fd() const { return fd_; }

 private:
  Fd fd_;
};

}  // namespace sandfork::local_provider
