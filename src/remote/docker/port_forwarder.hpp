// A port forwarder is a process that joins a port of the host's loopback to a container's port.
// Docker's own publishing needs a network, and needs the port before the container starts.
#pragma once

#include "remote/core/service.hpp"

namespace sandfork::docker {

/// The first message to a port forwarder. Answer: `ForwarderStarted`.
struct StartForwarder {
  static constexpr std::uint32_t kType = 624;
  std::string host{};
  std::string container{};
  std::uint16_t port = 0;
  /// The host's port that the user chose, and the one to try first if none was chosen.
  std::optional<std::uint16_t> chosen{};
  std::optional<std::uint16_t> earlier{};
  bool any_user = false;
  static auto fields(auto& m) {
    return std::tie(m.host, m.container, m.port, m.chosen, m.earlier, m.any_user);
  }
};

remote::OpenedPort start_forwarder(const StartForwarder& request);

/// Runs the forwarder in this process, which exits when the container stops.
[[noreturn]] void run_forwarder(const StartForwarder& request, Channel& client);

}  // namespace sandfork::docker
