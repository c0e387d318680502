#include "local/relay/gate.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/net/socket.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kMaxRefusals = 256;
constexpr std::size_t kMaxSites = 16;
constexpr std::size_t kMaxSiteName = 256;
constexpr std::uint16_t kHttpsPort = 443;

Objection objection_to(const Policy& policy, const Passage& passage) {
  for (const Destination& destination : passage.destinations) {
    if (auto objection = policy.to_connection(destination)) return objection;
    if (passage.protocol == "udp" && passage.port == kHttpsPort && policy.pins_site(destination))
      return "QUIC hides which site it is for; clients fall back to TCP";
  }
  return std::nullopt;
}

}  // namespace

std::vector<IpAddress> Passage::addresses() const {
  std::vector<IpAddress> all;
  for (const Destination& destination : destinations) {
    if (destination.address) all.push_back(*destination.address);
  }
  return all;
}

Gate::Ticket::Ticket(Gate& gate, const Passage& passage, std::vector<int> sockets)
    : gate_(&gate), passage_(&passage), sockets_(std::move(sockets)) {
  std::unique_lock lock(gate.mutex_);
  judge(lock);
  gate.tickets_.push_back(this);
}

void Gate::Ticket::ask_for(const std::vector<std::string>& sites) {
  if (sites.empty()) return;
  std::unique_lock lock(gate_->mutex_);
  for (const std::string& site : sites) sites_.insert(site.substr(0, kMaxSiteName));
  judge(lock);
  if (sites_.size() <= kMaxSites) return;
  sites_.clear();
  blindness_ = "it asked for many sites";
}

void Gate::Ticket::lose_sight(const std::string& reason) {
  std::unique_lock lock(gate_->mutex_);
  blindness_ = reason;
  judge(lock);
}

Objection Gate::Ticket::objection() const {
  const Policy& policy = *gate_->policy_;
  if (auto objection = objection_to(policy, *passage_)) return objection;
  for (const Destination& destination : passage_->destinations) {
    for (const std::string& site : sites_) {
      if (auto objection = policy.to_site(destination, site)) return objection;
    }
    if (blindness_ && policy.pins_site(destination)) return blindness_;
  }
  return std::nullopt;
}

void Gate::Ticket::judge(std::unique_lock<std::mutex>& lock) const {
  const Objection found = objection();
  if (!found) return;
  lock.unlock();
  gate_->refuse(*passage_, *found);
}

Gate::Ticket::~Ticket() {
  const std::scoped_lock lock(gate_->mutex_);
  gate_->tickets_.remove(this);
}

Gate::Gate(const NetworkPolicy& policy, Proxies proxies)
    : proxies_(std::move(proxies)), policy_(std::make_shared<Policy>(policy)) {}

std::shared_ptr<const Policy> Gate::policy() const {
  const std::scoped_lock lock(mutex_);
  return policy_;
}

void Gate::set_policy(const NetworkPolicy& policy) {
  auto parsed = std::make_shared<const Policy>(policy);
  const std::scoped_lock lock(mutex_);
  policy_ = std::move(parsed);
  for (const Ticket* ticket : tickets_) {
    if (ticket->objection()) std::ranges::for_each(ticket->sockets_, reset_connection);
  }
}

bool Gate::is_proxied(const std::string& name) const {
  return !proxies_.for_tunnel(name, kHttpsPort).empty() ||
         !proxies_.for_plain_http(name, kHttpPort).empty();
}

Resolution Gate::resolve(const std::string& name) {
  // Behind a proxy, questions about outside names often go unanswered.
  return names_.resolve(name, is_proxied(name) ? Timeout(std::chrono::seconds(1)) : std::nullopt);
}

std::vector<Destination> Gate::locate(Passage& passage, const IpAddress& given) {
  if (!Names::is_stand_in(given)) return {{"", given, zone_from_here(given), passage.port}};
  const auto name = names_.name_of(given);
  if (!name) refuse(passage, "this address stood for a name; look the name up again");
  passage.host = *name;
  if (const auto objection = policy()->to_lookup(*name)) refuse(passage, *objection);

  std::vector<Destination> found;
  for (const IpAddress& address : resolve(*name).addresses)
    found.push_back({*name, address, zone_from_here(address), passage.port});
  if (found.empty()) found.push_back({.name = *name, .port = passage.port});
  return found;
}

void Gate::choose_proxy(Passage& passage) const {
  const Destination& first = passage.destinations.front();
  if (passage.protocol != "tcp" || first.zone == Zone::host) return;
  if (first.address && proxies_.is_direct(first.address->text(), passage.port)) return;
  if (passage.port == kHttpPort)
    passage.proxy = proxies_.for_plain_http(passage.host, passage.port);
  passage.is_plain_http = !passage.proxy.empty();
  if (!passage.is_plain_http) passage.proxy = proxies_.for_tunnel(passage.host, passage.port);
}

Passage Gate::admit(const std::string& protocol, const Endpoint& endpoint) {
  Passage passage{protocol, endpoint.address.text(), endpoint.port};
  passage.destinations = locate(passage, endpoint.address);
  choose_proxy(passage);

  const auto in_force = policy();
  const auto is_allowed = [&](const Destination& to) { return !in_force->to_connection(to); };
  // A proxy would choose among all the addresses, so then all must be allowed.
  if (passage.proxy.empty() && std::ranges::any_of(passage.destinations, is_allowed))
    std::erase_if(passage.destinations, std::not_fn(is_allowed));
  if (const auto objection = objection_to(*in_force, passage)) refuse(passage, *objection);
  if (passage.proxy.empty() && !passage.destinations.front().address)
    refuse(passage, "the host cannot resolve it");
  return passage;
}

void Gate::refuse(const Passage& passage, const std::string& reason) {
  note_refusal(passage, reason);
  fail(ErrorCode::permission, reason);
}

void Gate::note_refusal(const Passage& passage, const std::string& reason) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  network::Refused refused{passage.protocol,
                           passage.host,
                           passage.port,
                           reason,
                           1,
                           std::chrono::nanoseconds(now).count()};
  const auto key = [](const network::Refused& r) {
    return std::tie(r.protocol, r.host, r.port, r.reason);
  };
  const std::scoped_lock lock(mutex_);
  if (const auto same = std::ranges::find(refusals_, key(refused), key); same != refusals_.end()) {
    refused.count += same->count;
    refusals_.erase(same);
  }
  if (refusals_.size() == kMaxRefusals) refusals_.erase(refusals_.begin());
  refusals_.push_back(std::move(refused));
}

std::vector<network::Refused> Gate::refusals() const {
  const std::scoped_lock lock(mutex_);
  return refusals_;
}

}  // namespace sandfork::relay
