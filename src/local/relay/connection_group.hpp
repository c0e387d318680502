#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "base/sys/fd.hpp"

namespace sandfork::relay {

/// The connections that depend on one grant, such as a loan or a port, and end with it. Their
/// threads may outlast the grant, so they share this. Safe to use from any thread.
class ConnectionGroup {
 public:
  /// Calls `task`, or fails if the group has ended.
  void serve(const Fd& connection, const std::function<void()>& task);
  /// Resets the connections that are being served.
  void end();

 private:
  std::mutex mutex_;
  std::set<int> open_;
  bool has_ended_ = false;
};

}  // namespace sandfork::relay
