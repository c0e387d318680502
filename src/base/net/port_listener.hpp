#pragma once

#include <cstdint>
#include <optional>

#include "base/sys/fd.hpp"

namespace sandfork {

inline constexpr std::size_t kMaxExposedPorts = 256;

/// The socket on the host's loopback at which a port of a sandbox is exposed.
class PortListener {
 public:
  /// 0 stands for a free port. Fails with `conflict` if the port is taken.
  explicit PortListener(std::uint16_t host_port);
  /// At `chosen` if that is set. Otherwise it tries `earlier` first, and then takes a free port.
  static PortListener at(std::optional<std::uint16_t> chosen, std::optional<std::uint16_t> earlier);
  PortListener(PortListener&& other) noexcept = default;
  PortListener& operator=(PortListener&& other) = delete;
  /// Frees the port at once, even if another process still has a copy of the socket.
  ~PortListener();

  const Fd& socket() const { return socket_; }
  std::uint16_t host_port() const { return host_port_; }

 private:
  Fd socket_;
  std::uint16_t host_port_ = 0;
};

}  // namespace sandfork
