// Checks which user is at the other end of a TCP connection, because any user of the machine can
// connect to a loopback port.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork {

/// Tells the connections of root, of the caller and of the caller's sandboxes from all others. It
/// asks the kernel who owns the socket at the other end, and is safe to use from any thread.
class TrustedPeers {
 public:
  /// The object keeps the view of the caller's present namespaces, wherever it is used later.
  /// `first_subordinate_id` starts the range that the caller's sandboxes run under, if it has one.
  explicit TrustedPeers(std::optional<std::uint32_t> first_subordinate_id);
  /// Looks up the range of subordinate ids by the caller's name.
  explicit TrustedPeers(const std::string& user_name);
  /// Rebuilds an object from the `kernel` and `users` of one that another process made.
  TrustedPeers(Fd kernel, std::vector<std::uint32_t> users);

  /// Fails with `unsupported` if the kernel cannot say who owns this listener's peers.
  static void require_available(const Fd& listener);

  /// Returns nothing if the peer of an accepted connection is trusted, and otherwise a phrase that
  /// says who it is. A peer whose owner is unknown is not trusted. That includes one on another
  /// machine, and one that has already closed its socket.
  std::optional<std::string> describe_untrusted(int connection) const;

  /// Returns the `sock_diag` socket, or -1 if it could not be opened.
  int kernel() const { return kernel_.get(); }
  const std::vector<std::uint32_t>& users() const { return users_; }

 private:
  Fd kernel_;
  std::vector<std::uint32_t> users_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

}  // namespace sandfork
