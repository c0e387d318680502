// What is said to a relay. See base/ipc/channel.hpp for the rule on numbers.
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

// From the keeper. These numbers were used once, and are not to be again: 501, 511 and 513.

/// Comes with a sealed `HostSide`, the sandbox's network namespace, and then the socket of an
/// `OwnPeers` unless `own_users` is empty. It is not answered.
struct Begin {
  static constexpr std::uint32_t kType = 504;
  WirePolicy policy{};
  std::vector<WireSecret> secrets{};
  HostPortMap host_ports{};
  /// The user and group to run as.
  std::uint32_t id = 0;
  /// Who may connect to an exposed port.
  std::vector<std::uint32_t> own_users{};
  static auto fields(auto& m) {
    return std::tie(m.policy, m.secrets, m.host_ports, m.id, m.own_users);
  }
};

/// Comes with the socket. It is not answered.
struct TakeDoor {
  static constexpr std::uint32_t kType = 502;
  Listener::Kind kind = Listener::Kind::tcp_trap;
  static auto fields(auto& m) { return std::tie(m.kind); }
};

/// Closes the doors of the host ports that it lacks. Answer: `Done`.
struct UseHostPorts {
  static constexpr std::uint32_t kType = 505;
  HostPortMap host_ports{};
  static auto fields(auto& m) { return std::tie(m.host_ports); }
};

/// Comes with a socket that listens on the host, and replaces any other for that port of the
/// sandbox. Answer: `Done`.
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

/// Answer: `Done`, once it is in force.
struct UsePolicy {
  static constexpr std::uint32_t kType = 503;
  WirePolicy policy{};
  static auto fields(auto& m) { return std::tie(m.policy); }
};

// From a client to the keeper, which passes each on with the client's channel.

/// Answer: `Status`.
struct AskStatus {
  static constexpr std::uint32_t kType = 510;
};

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

struct Status {
  static constexpr std::uint32_t kType = 512;
  std::vector<Refused> refused{};
  std::vector<Exposed> exposed{};
  std::string fault{};
  static auto fields(auto& m) { return std::tie(m.refused, m.exposed, m.fault); }
};

/// Answer: `Done`, then an `Observed` for each request. Once the client has finished sending, the
/// relay reports the requests that are under way, and hangs up.
struct Observe {
  static constexpr std::uint32_t kType = 514;
};

/// Each of the two bodies follows as `Data` and `Done`.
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
  static auto fields(auto& m) {
    return std::tie(m.variable, m.method, m.url, m.request_headers, m.status, m.response_headers,
                    m.truncated, m.error, m.started_ns, m.duration_ns);
  }
};

/// The keeper first hands over a door for each route. Answer: `Lent`. The client then sends
/// `Terms`, which the keeper never sees, and the loan lasts until the client has finished sending.
struct Lend {
  static constexpr std::uint32_t kType = 516;
  std::uint8_t routes = 0;
  static auto fields(auto& m) { return std::tie(m.routes); }
};

/// `Lend`, for routes that name the header of a key.
struct LendToHeaders {
  static constexpr std::uint32_t kType = 519;
  /// For each route, the only header that may get a key, by the name of the key.
  std::vector<Env> headers{};
  static auto fields(auto& m) { return std::tie(m.headers); }
};

struct Lent {
  static constexpr std::uint32_t kType = 517;
  std::vector<std::uint16_t> ports{};
  static auto fields(auto& m) { return std::tie(m.ports); }
};

struct Terms {
  static constexpr std::uint32_t kType = 518;
  /// The URL and the keys of each.
  std::vector<std::pair<std::string, Env>> routes{};
  /// PEM, since by now the relay can read no file of the user's.
  std::string certificates{};
  static auto fields(auto& m) { return std::tie(m.routes, m.certificates); }
};

}  // namespace sandfork::network
