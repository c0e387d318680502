// The policy enforcer checks everything that leaves the sandbox against the current policy, and
// records what it refuses. It also resets open connections that a new policy forbids.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "api/values/destination.hpp"
#include "local/common/network/protocol.hpp"
#include "local/common/network/relay_secrets.hpp"
#include "local/relay/fake_ip_resolver.hpp"
#include "local/relay/policy.hpp"

namespace sandfork::relay {

/// Proxies seldom allow a tunnel to this port.
inline constexpr std::uint16_t kHttpPort = 80;

/// A connection that the policy allows, and the way to make it.
struct Outbound {
  /// The protocol is `tcp` or `udp`.
  std::string protocol{};
  /// The host's name, or its address if the program gave no name.
  std::string host{};
  std::uint16_t port = 0;
  /// The addresses that may be used. There is at least one entry.
  std::vector<Destination> destinations{};
  /// The URL of the host's proxy. It is empty for a direct connection.
  std::string proxy{};
  /// The proxy is sent plain HTTP requests instead of being asked for a tunnel.
  bool is_plain_http = false;

  std::vector<IpAddress> addresses() const;
};

/// Chooses a proxy by the host's proxy variables. An empty URL means a direct connection.
class HostProxies {
 public:
  explicit HostProxies(const network::RelaySecrets& host);

  /// Returns the proxy for a request in plain HTTP, which needs no tunnel.
  std::string for_plain_http(const std::string& host, std::uint16_t port) const;
  /// Returns the proxy for all other traffic, which goes through a tunnel.
  std::string for_tunnel(const std::string& host, std::uint16_t port) const;
  /// Whether `NO_PROXY` has this name or address.
  bool is_direct(const std::string& host, std::uint16_t port) const;

 private:
  std::string https_proxy_;
  std::string http_proxy_;
  std::vector<NetworkRule> direct_;
};

/// An outage is a failure of the host's resolver, proxy or network.
enum class RefusalCause : std::uint8_t { policy, outage };

/// Refusals are thrown as `permission` errors. The class is thread-safe.
class PolicyEnforcer {
 public:
  /// Tracks an open connection, so that a new policy that forbids it resets its sockets.
  class OpenConnection {
   public:
    /// Checks the connection again, since the policy may have changed while it was being made.
    OpenConnection(PolicyEnforcer& enforcer, const Outbound& outbound, std::vector<int> sockets);
    OpenConnection(const OpenConnection&) = delete;
    OpenConnection& operator=(const OpenConnection&) = delete;
    ~OpenConnection();

    /// Checks the server names that the client asked for, and keeps them for later policies.
    void add_server_names(const std::vector<std::string>& server_names);
    /// Records that the traffic could hide a server name, and fails if the policy pins one.
    void note_hidden_name(const std::string& reason);

   private:
    friend class PolicyEnforcer;

    /// Both methods need the enforcer's lock, and `enforce` releases it before it throws.
    DenyReason deny_reason() const;
    void enforce(std::unique_lock<std::mutex>& lock) const;

    PolicyEnforcer* enforcer_;
    const Outbound* outbound_;
    std::vector<int> sockets_;
    std::set<std::string> server_names_;
    DenyReason hidden_name_;
  };

  PolicyEnforcer(const NetworkPolicy& policy, HostProxies proxies);

  std::shared_ptr<const Policy> policy() const;
  void set_policy(const NetworkPolicy& policy);
  FakeIpResolver& resolver() { return resolver_; }
  const HostProxies& proxies() const { return proxies_; }

  /// Whether a proxy may know a name that the host does not.
  bool is_proxied(const std::string& name) const;
  Resolution resolve(const std::string& name);

  /// Resolves and checks the endpoint that a program connected to, and chooses the proxy.
  Outbound admit(const std::string& protocol, const Endpoint& endpoint);
  [[noreturn]] void refuse(const Outbound& outbound, const std::string& reason,
                           RefusalCause cause = RefusalCause::policy);
  void record_refusal(const Outbound& outbound, const std::string& reason,
                      RefusalCause cause = RefusalCause::policy);
  std::vector<network::Refused> refusals(RefusalCause cause) const;

 private:
  std::vector<Destination> locate(Outbound& outbound, const IpAddress& given);
  void choose_proxy(Outbound& outbound) const;

  HostProxies proxies_;
  FakeIpResolver resolver_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Policy> policy_;
  std::list<const OpenConnection*> open_;
  std::vector<std::pair<network::Refused, RefusalCause>> refusals_;
};

}  // namespace sandfork::relay
