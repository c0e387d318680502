// The keys and proxy settings that a relay needs from the environment of the process that starts
// its sandbox, and the descriptor that carries them there.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "base/ipc/channel.hpp"

namespace sandfork::network {

struct RelaySecrets {
  static constexpr std::uint32_t kType = 500;
  std::string https_proxy{};
  std::string http_proxy{};
  std::string no_proxy{};
  /// The keys, by the name of their variable.
  std::map<std::string, std::string> keys{};
  std::vector<std::string> certificate_files{};
  static auto fields(auto& m) {
    return std::tie(m.https_proxy, m.http_proxy, m.no_proxy, m.keys, m.certificate_files);
  }
};

/// Fails if a proxy variable cannot be used. The message never holds its value.
void require_usable_proxies();

/// Fails, and names the variable, if a secret has no usable value.
RelaySecrets read_relay_secrets(const std::vector<Secret>& secrets);

/// Returns the secrets descriptor: a socket with the message waiting in it. The keeper passes it on
/// unread, so the keys and the proxy's password reach only the relay's memory.
Fd make_secrets_fd(const RelaySecrets& values);
RelaySecrets read_secrets_fd(Fd secrets_fd);

}  // namespace sandfork::network
