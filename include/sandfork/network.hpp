// What a sandbox can reach, and what can reach it.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/types.hpp>

namespace sandfork {

class LoanDriver;
class ObservationDriver;
struct SandboxState;

/// What happens to a destination that no entry of the policy names.
enum class NetworkMode {
  deny_all,   ///< It is refused. So `allow` is an allow list.
  allow_all,  ///< It is allowed if it is on the internet. `allow` opens private addresses.
  /// The default, which means `deny_all` unless the policy has only `deny` entries. A sandbox's own
  /// policy never has this mode.
  unspecified,
};

std::string_view to_string(NetworkMode mode);

/// An entry is a name, `*.NAME` for all names below it, `*`, an address or a CIDR, each with an
/// optional `:PORT`. Before a port, an IPv6 address goes in brackets.
///
/// A policy that has `deny` entries, no `allow` entry and no mode adds its entries to the policy in
/// force, so it never opens anything. Any other policy replaces the one in force.
struct NetworkPolicy {
  NetworkMode mode = NetworkMode::unspecified;
  std::vector<std::string> allow{};
  /// These entries win over `allow`.
  std::vector<std::string> deny{};

  /// Whether it adds to the policy in force, instead of replacing it.
  bool only_adds_denies() const;
  /// The policy that results if this one is given while `current` is in force. The result has a
  /// mode, unless both policies only add denies.
  NetworkPolicy applied_to(const NetworkPolicy& current) const;

  /// Compares what the two mean, so `NetworkPolicy{}` equals `{NetworkMode::deny_all}`.
  bool operator==(const NetworkPolicy& other) const;
};

/// A TCP port of the host's loopback that also appears on the sandbox's loopback.
struct HostPort {
  HostPort() = default;
  /// The port has the same number on both sides.
  // NOLINTNEXTLINE(google-explicit-constructor): a list of numbers is a list of ports.
  HostPort(std::uint16_t port) : host(port), inside(port) {}
  static HostPort mapped(std::uint16_t host, std::uint16_t inside);

  std::uint16_t host = 0;
  std::uint16_t inside = 0;

  bool operator==(const HostPort&) const = default;
};

/// `PORT`, or `HOST:INSIDE` if the numbers differ.
std::string to_string(const HostPort& port);

/// A key that stays on the host. In the sandbox, `variable` holds a placeholder, and `variable`
/// with `_URL` appended holds the base URL at which that placeholder works.
struct Secret {
  /// The variable of this process that holds the key. It is read whenever a sandbox with this
  /// secret is created or started.
  std::string variable{};
  /// The key goes only to this URL and to paths below it.
  std::string url{};
  /// The only request header that gets the key. Default: any header whose name says that it holds a
  /// credential, such as `Authorization` or `X-Api-Key`.
  std::string header{};

  bool operator==(const Secret&) const = default;
};

/// `VAR@URL`, or `VAR:HEADER@URL` if it names a header.
std::string to_string(const Secret& secret);

/// A URL that the broker makes requests to, and the keys that may go along.
struct Route {
  /// A query in the URL is added to each request, and stays on the host like the keys.
  std::string url{};
  /// The keys, by any names of letters, digits and `_`. The name `NAME:HEADER` limits a key to one
  /// header, as `Secret::header` does, and `Loan::routes` then calls that key `NAME`.
  Env keys{};
};

/// Attempts to reach one destination that were refused for one reason.
struct Refusal {
  /// `tcp`, `udp`, or `dns` for a name that was not looked up.
  std::string protocol{};
  /// A name or an address.
  std::string host{};
  /// 0 for `dns`.
  std::uint16_t port = 0;
  std::string reason{};
  std::uint64_t count = 0;
  Time last{};
  /// Whether the policy allowed the attempts, but the host's resolver, proxy or network failed.
  bool is_outage = false;
};

struct ExposeOptions {
  /// The port of the host's loopback. Default: the one that it already has, or else a free one.
  std::optional<std::uint16_t> listen{};
  /// Lets every user of the machine connect. Default: only the caller, root and the caller's other
  /// sandboxes can. A provider whose ports have the mode `public_url` exposes none without it.
  bool any_user = false;
  /// Closes the port when the sandbox stops. A port that is already exposed stays as it is. This
  /// cannot be combined with the other two options.
  bool until_stop = false;
};

struct ExposedPort {
  /// The port in the sandbox.
  std::uint16_t port = 0;
  /// The URL, without a slash at the end.
  std::string url{};
  /// The headers to send with each request, if the service asks for any. They may hold a token.
  Headers headers{};
  /// Whether it was exposed with `ExposeOptions::any_user`.
  bool any_user = false;
  /// Why the URL does not lead to the sandbox at present. Empty if it does.
  std::string fault{};
};

struct NetworkStatus {
  /// The latest refusals since the sandbox was last started, oldest first.
  std::vector<Refusal> refused{};
  std::vector<ExposedPort> exposed{};
  /// Why the network is closed whatever the policy says. Empty if it is not.
  std::string fault{};
};

/// A request that was sent with a secret, and its response, both as the sandbox saw them: they hold
/// no key.
struct BrokeredRequest {
  /// The variable of the secret that was used. Empty for a `Route`.
  std::string variable{};
  std::string method{};
  /// The real URL, outside the sandbox.
  std::string url{};
  Headers request_headers{};
  std::string request_body{};
  /// 0 if no response came.
  int status = 0;
  Headers response_headers{};
  std::string response_body{};
  /// Whether a body lacks its end, because too much was being held for observers at once.
  bool truncated = false;
  /// Why the response is missing or cut short. Empty if it is whole.
  std::string error{};
  Time started{};
  std::chrono::nanoseconds duration{};
  /// Whether `error` is only that the request was given up on the sandbox's side.
  bool abandoned = false;
};
using OnBrokeredRequest = std::function<void(const BrokeredRequest&)>;

/// A subscription to brokered requests. They are reported for as long as this object lives.
class Observation {
 public:
  Observation(Observation&& other) noexcept;
  Observation& operator=(Observation&& other) noexcept;
  ~Observation();

  /// Returns once every request that began before this call has been reported, and reports no
  /// more. Throws what the callback threw.
  void finish();

 private:
  friend class Network;
  Observation(std::shared_ptr<SandboxState> sandbox, std::unique_ptr<ObservationDriver> driver);

  std::shared_ptr<SandboxState> sandbox_;
  std::unique_ptr<ObservationDriver> driver_;
};

/// Temporary routes, which work for as long as this object lives, or until the sandbox stops.
class Loan {
 public:
  Loan(Loan&& other) noexcept;
  Loan& operator=(Loan&& other) noexcept;
  ~Loan();

  /// Returns the routes as the sandbox uses them: each has a URL on its loopback, and placeholders
  /// for the keys.
  const std::vector<Route>& routes() const;

 private:
  friend class Network;
  explicit Loan(std::unique_ptr<LoanDriver> driver);

  std::unique_ptr<LoanDriver> driver_;
};

class Network {
 public:
  /// Replaces the policy, or adds to it if `policy` has only denies. When it returns, the
  /// connections that the new policy forbids are reset.
  void set_policy(const NetworkPolicy& policy) const;
  /// Replaces any host port that has the same number inside. The sandbox may be stopped.
  void add_host_port(const HostPort& port) const;
  /// Takes the port's number inside, and resets its connections. Succeeds if there is no such port.
  void remove_host_port(std::uint16_t inside) const;
  NetworkStatus status() const;
  /// Calls `on_request` as each request ends, on one thread of the library's, until the sandbox
  /// stops.
  [[nodiscard]] Observation observe(OnBrokeredRequest on_request) const;
  /// Adds temporary routes to a running sandbox. They work like secrets, but nothing is stored or
  /// inherited.
  [[nodiscard]] Loan lend(const std::vector<Route>& routes) const;

 private:
  friend class Sandbox;
  explicit Network(std::shared_ptr<SandboxState> sandbox);

  std::shared_ptr<SandboxState> sandbox_;
};

class Ports {
 public:
  /// Makes a TCP port of the sandbox's loopback reachable, under any policy. Nothing need listen on
  /// it yet. A URL on this machine works again after a restart, and no snapshot or fork inherits
  /// it. A hosted service's URL lasts until the sandbox stops, and may need the server to listen on
  /// every address.
  ExposedPort expose(std::uint16_t port, const ExposeOptions& options = {}) const;
  /// Undoes `expose`, and resets the port's connections. Succeeds if the port is not exposed.
  void close(std::uint16_t port) const;

 private:
  friend class Sandbox;
  explicit Ports(std::shared_ptr<SandboxState> sandbox);

  std::shared_ptr<SandboxState> sandbox_;
};

}  // namespace sandfork
