// The messages to and from a relay. See base/ipc/wire.hpp for the rules on changing them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sandfork/network.hpp>

#include "base/ipc/channel.hpp"
#include "local/common/network/listeners.hpp"

namespace sandfork::network {

inline constexpr const char* kRelayProgram = "sandfork-relay";
/// The descriptor on which a relay finds its keeper.
inline constexpr int kKeeperFd = 3;

struct WirePolicy : NetworkPolicy {
  static auto fields(auto& m) { return std::tie(m.mode, m.allow, m.deny); }
};

struct WireSecret : Secret {
  static auto fields(auto& m) { return std::tie(m.variable, m.url, m.header); }
};

/// The host's port for each port inside.
using HostPortMap = std::vector<std::pair<std::uint16_t, std::uint16_t>>;

// The keeper sends the next six messages. The numbers 501, 511 and 513 are retired.

/// The first message. It comes with the secrets descriptor, the sandbox's network namespace, and
/// the socket of a `TrustedPeers` unless `own_users` is empty. It is not answered.
struct RelayConfig {
  static constexpr std::uint32_t kType = 504;
  WirePolicy policy{};
  std::vector<WireSecret> secrets{};
  HostPortMap host_ports{};
  /// The user and group to run as.
  std::uint32_t id = 0;
  /// The users who may connect to an exposed port.
  std::vector<std::uint32_t> own_users{};
  static auto fields(auto& m) {
    return std::tie(m.policy, m.secrets, m.host_ports, m.id, m.own_users);
  }
};

/// Hands over the listening socket that comes with it. It is not answered.
struct TakeListener {
  static constexpr std::uint32_t kType = 502;
  Listener::Kind kind = Listener::Kind::tcp_proxy;
  static auto fields(auto& m) { return std::tie(m.kind); }
};

/// Replaces the host ports, and closes the listeners of those that are gone. Answer: `Done`.
struct UseHostPorts {
  static constexpr std::uint32_t kType = 505;
  HostPortMap host_ports{};
  static auto fields(auto& m) { return std::tie(m.host_ports); }
};

/// Exposes a port of the sandbox on the host socket that comes with it, replacing any earlier
/// socket for that port. Answer: `Done`.
struct TakePort {
  static constexpr std::uint32_t kType = 506;
  std::uint16_t port = 0;
  bool any_user = false;
  static auto fields(auto& m) { return std::tie(m.port, m.any_user); }
};

/// Answer: `Done`.
struct DropPort {
  static constexpr std::uint32_t kType = 507;
  std::uint16_t port = 0;
  static auto fields(auto& m) { return std::tie(m.port); }
};

/// Replaces the policy. Answer: `Done`, once the new one is in force.
struct UsePolicy {
  static constexpr std::uint32_t kType = 503;
  WirePolicy policy{};
  static auto fields(auto& m) { return std::tie(m.policy); }
};

// A client sends the remaining requests to the keeper, which passes on each with its channel.

/// Answer: `RelayStatus`.
using AskStatus = wire::Empty<510>;

struct Refused {
  std::string protocol{};
  std::string host{};
  std::uint16_t port = 0;
  std::string reason{};
  std::uint64_t count = 0;
  std::int64_t last_ns = 0;
  static auto fields(auto& m) {
    return std::tie(m.protocol, m.host, m.port, m.reason, m.count, m.last_ns);
  }
};

struct Exposed {
  std::uint16_t port = 0;
  std::uint16_t host_port = 0;
  static auto fields(auto& m) { return std::tie(m.port, m.host_port); }
};

struct RelayStatus {
  static constexpr std::uint32_t kType = 512;
  std::vector<Refused> refused{};
  std::vector<Exposed> exposed{};
  std::string fault{};
  /// The connections that the policy allowed, but that the host failed to make.
  std::vector<Refused> outages{};
  static auto fields(auto& m) { return std::tie(m.refused, m.exposed, m.fault); }
  static auto added_fields(auto& m) { return std::tie(m.outages); }
};

/// Answer: `Done`, then an `Observed` for each request. Once the client has finished sending, the
/// relay reports the requests that are under way, and hangs up.
using Observe = wire::Empty<514>;

/// One brokered request. Its body and the response's body follow, each as `Data` and `Done`.
struct Observed {
  static constexpr std::uint32_t kType = 515;
  std::string variable{};
  std::string method{};
  std::string url{};
  Headers request_headers{};
  std::int32_t status = 0;
  Headers response_headers{};
  bool truncated = false;
  std::string error{};
  std::int64_t started_ns = 0;
  std::int64_t duration_ns = 0;
  bool abandoned = false;
  static auto fields(auto& m) {
    return std::tie(m.variable, m.method, m.url, m.request_headers, m.status, m.response_headers,
                    m.truncated, m.error, m.started_ns, m.duration_ns);
  }
  static auto added_fields(auto& m) { return std::tie(m.abandoned); }
};

/// Opens temporary routes, for which the keeper first hands over listeners. Answer: `RoutesOpened`.
/// The client then sends `RouteKeys`, unseen by the keeper. The routes last until it stops sending.
struct OpenRoutes {
  static constexpr std::uint32_t kType = 516;
  std::uint8_t routes = 0;
  static auto fields(auto& m) { return std::tie(m.routes); }
};

/// Replaces `OpenRoutes` when a key is limited to one header, which an older relay must not ignore.
struct OpenRoutesWithHeaders {
  static constexpr std::uint32_t kType = 519;
  /// For each route, the only header that may get a key, by the name of the key.
  std::vector<Env> headers{};
  static auto fields(auto& m) { return std::tie(m.headers); }
};

struct RoutesOpened {
  static constexpr std::uint32_t kType = 517;
  std::vector<std::uint16_t> ports{};
  static auto fields(auto& m) { return std::tie(m.ports); }
};

struct RouteKeys {
  static constexpr std::uint32_t kType = 518;
  /// The URL and the keys of each route.
  std::vector<std::pair<std::string, Env>> routes{};
  /// The trusted certificates in PEM, since by now the relay can read no file of the user's.
  std::string certificates{};
  static auto fields(auto& m) { return std::tie(m.routes, m.certificates); }
};

}  // namespace sandfork::network
