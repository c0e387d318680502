// The sockets in a sandbox's namespace through which everything leaves it. All of this acts on the
// namespace of the calling thread.
#pragma once

#include <cstdint>
#include <vector>

#include <sandfork/network.hpp>

#include "base/sys/fd.hpp"

namespace sandfork::network {

struct Listener {
  enum class Kind : std::uint8_t { tcp_trap, udp_trap, host_port, broker, lent };

  Kind kind = Kind::tcp_trap;
  Fd socket;
};

/// For the families that `install_trap` returned.
void add_trap_doors(std::vector<Listener>& doors, const std::vector<int>& families);
void add_host_port_doors(std::vector<Listener>& doors, const std::vector<HostPort>& ports);
void add_broker_doors(std::vector<Listener>& doors, std::size_t secrets);
/// On ports that the kernel picks, so that a sandbox can have any number of loans at once.
void add_lent_doors(std::vector<Listener>& doors, std::size_t routes);

}  // namespace sandfork::network
