// Any user of the machine can connect to a loopback port, so a listener must ask who is calling.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork {

/// Tells the TCP connections of root, of the caller and of the caller's sandboxes from all others.
/// It asks the kernel who owns the socket at the other end. Safe to use from any thread.
class OwnPeers {
 public:
  /// For the caller's present namespaces, which it goes on describing wherever it is used later.
  /// `first_subordinate_id` starts the range that the caller's sandboxes run under, if it has one.
  explicit OwnPeers(std::optional<std::uint32_t> first_subordinate_id);
  /// Looks the range up by the caller's name.
  explicit OwnPeers(const std::string& user_name);
  /// From the parts of one that another process made.
  OwnPeers(Fd kernel, std::vector<std::uint32_t> users);

  /// Fails with `unsupported` if the kernel cannot say who owns this listener's peers.
  static void require_available(const Fd& listener);

  /// Returns nothing if the peer of an accepted connection is one of ours, and otherwise a phrase
  /// that says who it is. A peer whose owner is unknown is not ours. That includes one on another
  /// machine, and one that has already closed its socket.
  std::optional<std::string> stranger_at(int connection) const;

  /// -1 if the kernel could not be reached.
  int kernel() const { return kernel_.get(); }
  const std::vector<std::uint32_t>& users() const { return users_; }

 private:
  Fd kernel_;
  std::vector<std::uint32_t> users_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

}  // namespace sandfork
