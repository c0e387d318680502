// A forwarder is a process that joins a port of this machine's loopback to one of a container's.
// Docker's own way needs the port before the container starts, and a network.
#pragma once

#include "remote/core/service.hpp"

namespace sandfork::docker {

/// The first message to a forwarder. Answer: `Forwarding`.
struct Forward {
  static constexpr std::uint32_t kType = 624;
  std::string host{};
  std::string container{};
  std::uint16_t port = 0;
  /// As `PortListener::at` takes them.
  std::optional<std::uint16_t> chosen{};
  std::optional<std::uint16_t> earlier{};
  bool any_user = false;
  static auto fields(auto& m) {
    return std::tie(m.host, m.container, m.port, m.chosen, m.earlier, m.any_user);
  }
};

remote::Exposure start_forwarder(const Forward& request);

/// The forwarder's side. The process ends when the container stops.
[[noreturn]] void forward(const Forward& request, Channel& client);

}  // namespace sandfork::docker
