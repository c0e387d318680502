#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "local/common/network/protocol.hpp"
#include "local/relay/names.hpp"
#include "local/relay/policy.hpp"
#include "local/relay/proxies.hpp"

namespace sandfork::relay {

/// Proxies seldom allow a tunnel to it.
inline constexpr std::uint16_t kHttpPort = 80;

/// A connection that the policy allows, and the way to make it.
struct Passage {
  /// `tcp` or `udp`.
  std::string protocol{};
  /// The name, or else the address.
  std::string host{};
  std::uint16_t port = 0;
  /// Each address that may be used. There is at least one entry.
  std::vector<Destination> destinations{};
  /// Empty for a direct connection.
  std::string proxy{};
  /// The proxy takes HTTP requests, and not a tunnel.
  bool is_plain_http = false;

  std::vector<IpAddress> addresses() const;
};

/// Everything that leaves the sandbox is judged here, and what is refused is noted. Refusals are
/// thrown as `permission`. Safe to use from any thread.
class Gate {
 public:
  /// While it lives, a policy that forbids the passage resets its sockets.
  class Ticket {
   public:
    /// Judges the passage again, since the policy may have changed while it was being made.
    Ticket(Gate& gate, const Passage& passage, std::vector<int> sockets);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    /// These two judge what the client has said, and remember it for later policies.
    void ask_for(const std::vector<std::string>& sites);
    /// Something may have hidden a site.
    void lose_sight(const std::string& reason);

   private:
    friend class Gate;

    /// These two need the gate's lock, and the second may release it.
    Objection objection() const;
    void judge(std::unique_lock<std::mutex>& lock) const;

    Gate* gate_;
    const Passage* passage_;
    std::vector<int> sockets_;
    std::set<std::string> sites_;
    Objection blindness_;
  };

  Gate(const NetworkPolicy& policy, Proxies proxies);

  std::shared_ptr<const Policy> policy() const;
  void set_policy(const NetworkPolicy& policy);
  Names& names() { return names_; }
  const Proxies& proxies() const { return proxies_; }

  /// Whether a proxy may know a name that the host does not.
  bool is_proxied(const std::string& name) const;
  Resolution resolve(const std::string& name);

  /// For the endpoint that a program gave.
  Passage admit(const std::string& protocol, const Endpoint& endpoint);
  [[noreturn]] void refuse(const Passage& passage, const std::string& reason);
  void note_refusal(const Passage& passage, const std::string& reason);
  std::vector<network::Refused> refusals() const;

 private:
  std::vector<Destination> locate(Passage& passage, const IpAddress& given);
  void choose_proxy(Passage& passage) const;

  Proxies proxies_;
  Names names_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Policy> policy_;
  std::list<const Ticket*> tickets_;
  std::vector<network::Refused> refusals_;
};

}  // namespace sandfork::relay
