#include "local/relay/policy_enforcer.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kMaxRefusals = 256;
constexpr std::size_t kMaxServerNames = 16;
constexpr std::size_t kMaxServerNameSize = 256;
constexpr std::uint16_t kHttpsPort = 443;

DenyReason check_outbound(const Policy& policy, const Outbound& outbound) {
  for (const Destination& destination : outbound.destinations) {
    if (auto deny_reason = policy.check_connection(destination)) return deny_reason;
    if (outbound.protocol == "udp" && outbound.port == kHttpsPort &&
        policy.pins_server_name(destination))
      return "QUIC hides the server name; clients fall back to TCP";
  }
  return std::nullopt;
}

}  // namespace

HostProxies::HostProxies(const network::RelaySecrets& host)
    : https_proxy_(host.https_proxy), http_proxy_(host.http_proxy) {
  // Loopback addresses are always direct, since a proxy would connect to its own loopback.
  const std::string entries = replace_all(host.no_proxy, " ", ",") + ",localhost,127.0.0.0/8,::1";
  for (std::string_view entry : split(entries, ',')) {
    if (entry.starts_with("*.")) entry.remove_prefix(1);
    if (entry.starts_with('.')) entry.remove_prefix(1);
    // NO_PROXY has no standard, and every program skips the entries that it does not know.
    succeeds([&] {
      NetworkRule rule = direct_.emplace_back(NetworkRule::parse(entry));
      if (rule.kind != NetworkRule::Kind::name) return;
      rule.kind = NetworkRule::Kind::below_name;
      direct_.push_back(std::move(rule));
    });
  }
}

bool HostProxies::is_direct(const std::string& host, std::uint16_t port) const {
  const auto address = IpAddress::parse(host);
  return std::ranges::any_of(direct_, [&](const NetworkRule& rule) {
    return rule.covers_port(port) &&
           (address ? rule.covers_address(*address) : rule.covers_name(host));
  });
}

std::string HostProxies::for_plain_http(const std::string& host, std::uint16_t port) const {
  return http_proxy_.empty() || is_direct(host, port) ? "" : http_proxy_;
}

std::string HostProxies::for_tunnel(const std::string& host, std::uint16_t port) const {
  return https_proxy_.empty() || is_direct(host, port) ? "" : https_proxy_;
}

std::vector<IpAddress> Outbound::addresses() const {
  std::vector<IpAddress> all;
  for (const Destination& destination : destinations) {
    if (destination.address) all.push_back(*destination.address);
  }
  return all;
}

PolicyEnforcer::OpenConnection::OpenConnection(PolicyEnforcer& enforcer, const Outbound& outbound,
                                               std::vector<int> sockets)
    : enforcer_(&enforcer), outbound_(&outbound), sockets_(std::move(sockets)) {
  std::unique_lock lock(enforcer.mutex_);
  enforce(lock);
  enforcer.open_.push_back(this);
}

void PolicyEnforcer::OpenConnection::add_server_names(
    const std::vector<std::string>& server_names) {
  if (server_names.empty()) return;
  std::unique_lock lock(enforcer_->mutex_);
  for (const std::string& server_name : server_names)
    server_names_.insert(server_name.substr(0, kMaxServerNameSize));
  enforce(lock);
  if (server_names_.size() <= kMaxServerNames) return;
  server_names_.clear();
  hidden_name_ = "it asked for too many server names to check";
}

void PolicyEnforcer::OpenConnection::note_hidden_name(const std::string& reason) {
  std::unique_lock lock(enforcer_->mutex_);
  hidden_name_ = reason;
  enforce(lock);
}

DenyReason PolicyEnforcer::OpenConnection::deny_reason() const {
  const Policy& policy = *enforcer_->policy_;
  if (auto deny_reason = check_outbound(policy, *outbound_)) return deny_reason;
  for (const Destination& destination : outbound_->destinations) {
    for (const std::string& server_name : server_names_) {
      if (auto deny_reason = policy.check_server_name(destination, server_name)) return deny_reason;
    }
    if (hidden_name_ && policy.pins_server_name(destination)) return hidden_name_;
  }
  return std::nullopt;
}

void PolicyEnforcer::OpenConnection::enforce(std::unique_lock<std::mutex>& lock) const {
  const DenyReason found = deny_reason();
  if (!found) return;
  lock.unlock();
  enforcer_->refuse(*outbound_, *found);
}

PolicyEnforcer::OpenConnection::~OpenConnection() {
  const std::scoped_lock lock(enforcer_->mutex_);
  enforcer_->open_.remove(this);
}

PolicyEnforcer::PolicyEnforcer(const NetworkPolicy& policy, HostProxies proxies)
    : proxies_(std::move(proxies)), policy_(std::make_shared<Policy>(policy)) {}

std::shared_ptr<const Policy> PolicyEnforcer::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

void PolicyEnforcer::set_policy(const NetworkPolicy& policy) {
  auto parsed = std::make_shared<const Policy>(policy);
  const std::scoped_lock lock(mutex_);
  policy_ = std::move(parsed);
  for (const OpenConnection* tracked : open_) {
    if (tracked->deny_reason()) std::ranges::for_each(tracked->sockets_, reset_connection);
  }
}

bool PolicyEnforcer::is_proxied(const std::string& name) const {
  return !proxies_.for_tunnel(name, kHttpsPort).empty() ||
         !proxies_.for_plain_http(name, kHttpPort).empty();
}

Resolution PolicyEnforcer::resolve(const std::string& name) {
  // Behind a proxy, DNS queries for outside names often go unanswered.
  return resolver_.resolve(name,
                           is_proxied(name) ? Timeout(std::chrono::seconds(1)) : std::nullopt);
}

std::vector<Destination> PolicyEnforcer::locate(Outbound& outbound, const IpAddress& given) {
  if (!FakeIpResolver::is_fake_ip(given))
    return {{"", given, zone_from_here(given), outbound.port}};
  const auto name = resolver_.name_of(given);
  if (!name) refuse(outbound, "the relay does not know this fake IP; look the name up again");
  outbound.host = *name;
  if (const auto deny_reason = policy()->check_lookup(*name)) refuse(outbound, *deny_reason);

  std::vector<Destination> found;
  for (const IpAddress& address : resolve(*name).addresses)
    found.push_back({*name, address, zone_from_here(address), outbound.port});
  if (found.empty()) found.push_back({.name = *name, .port = outbound.port});
  return found;
}

void PolicyEnforcer::choose_proxy(Outbound& outbound) const {
  const Destination& first = outbound.destinations.front();
  if (outbound.protocol != "tcp" || first.zone == Zone::host) return;
  if (first.address && proxies_.is_direct(first.address->text(), outbound.port)) return;
  if (outbound.port == kHttpPort)
    outbound.proxy = proxies_.for_plain_http(outbound.host, outbound.port);
  outbound.is_plain_http = !outbound.proxy.empty();
  if (!outbound.is_plain_http) outbound.proxy = proxies_.for_tunnel(outbound.host, outbound.port);
}

Outbound PolicyEnforcer::admit(const std::string& protocol, const Endpoint& endpoint) {
  Outbound outbound{protocol, endpoint.address.text(), endpoint.port};
  outbound.destinations = locate(outbound, endpoint.address);
  choose_proxy(outbound);

  const auto in_force = policy();
  const auto is_allowed = [&](const Destination& to) { return !in_force->check_connection(to); };
  // A proxy could choose any of the addresses, so with a proxy all of them must be allowed.
  if (outbound.proxy.empty() && std::ranges::any_of(outbound.destinations, is_allowed))
    std::erase_if(outbound.destinations, std::not_fn(is_allowed));
  if (const auto deny_reason = check_outbound(*in_force, outbound)) refuse(outbound, *deny_reason);
  if (outbound.proxy.empty() && !outbound.destinations.front().address)
    refuse(outbound, "the host cannot resolve it", RefusalCause::outage);
  return outbound;
}

void PolicyEnforcer::refuse(const Outbound& outbound, const std::string& reason,
                            RefusalCause cause) {
  record_refusal(outbound, reason, cause);
  fail(ErrorCode::permission, reason);
}

void PolicyEnforcer::record_refusal(const Outbound& outbound, const std::string& reason,
                                    RefusalCause cause) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  network::Refused refused{outbound.protocol,
                           outbound.host,
                           outbound.port,
                           reason,
                           1,
                           std::chrono::nanoseconds(now).count()};
  const auto is_same = [&](const auto& entry) {
    const network::Refused& earlier = entry.first;
    return earlier.protocol == refused.protocol && earlier.host == refused.host &&
           earlier.port == refused.port && earlier.reason == reason;
  };
  const std::scoped_lock lock(mutex_);
  if (const auto same = std::ranges::find_if(refusals_, is_same); same != refusals_.end()) {
    refused.count += same->first.count;
    refusals_.erase(same);
  }
  if (refusals_.size() == kMaxRefusals) refusals_.erase(refusals_.begin());
  refusals_.emplace_back(std::move(refused), cause);
}

std::vector<network::Refused> PolicyEnforcer::refusals(RefusalCause cause) const {
  const std::scoped_lock lock(mutex_);
  std::vector<network::Refused> found;
  for (const auto& [refused, its_cause] : refusals_)
    if (its_cause == cause) found.push_back(refused);
  return found;
}

}  // namespace sandfork::relay
