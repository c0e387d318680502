// What a relay needs from the environment of the process that starts its sandbox.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "base/ipc/channel.hpp"

namespace sandfork::network {

struct HostSide {
  static constexpr std::uint32_t kType = 500;
  std::string https_proxy{};
  std::string http_proxy{};
  std::string no_proxy{};
  /// By the name of their variable.
  std::map<std::string, std::string> keys{};
  std::vector<std::string> certificate_files{};
  static auto fields(auto& m) {
    return std::tie(m.https_proxy, m.http_proxy, m.no_proxy, m.keys, m.certificate_files);
  }
};

/// Fails if a proxy variable cannot be used. The message never holds its value.
void require_usable_proxies();

/// Fails, and names the variable, if a secret has no usable value.
HostSide read_host_side(const std::vector<Secret>& secrets);

/// A socket in which the message waits. The keeper passes it on unread, so keys and the proxy's
/// password are in no memory but the relay's.
Fd seal(const HostSide& host);
HostSide unseal(Fd envelope);

}  // namespace sandfork::network
