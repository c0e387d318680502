#include "local/relay/fake_ip_resolver.hpp"

#include <netdb.h>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"

namespace sandfork::relay {
namespace {

constexpr std::size_t kMaxNames = 65536;
constexpr std::size_t kMaxResolved = 1024;
constexpr auto kRemember = std::chrono::seconds(5);
constexpr std::uint32_t kNumberMask = 0xFF'FFFF;

Resolution resolve_on_host(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &list))
    return {.has_failed = error != EAI_NONAME && error != EAI_NODATA};
  const ScopeGuard free_list([&] { ::freeaddrinfo(list); });
  Resolution resolution;
  for (const addrinfo* item = list; item != nullptr; item = item->ai_next) {
    const SocketAddress found(
        {reinterpret_cast<const std::byte*>(item->ai_addr), item->ai_addrlen});
    resolution.addresses.push_back(found.endpoint().address);
  }
  return resolution;
}

}  // namespace

IpAddress FakeIpResolver::fake_ip(const std::string& name, int family) {
  const std::scoped_lock lock(mutex_);
  // The number is a hash of the name, so an address saved before a restart keeps its meaning.
  auto number = static_cast<std::uint32_t>(std::hash<std::string>()(name)) & kNumberMask;
  for (;; number = (number + 1) & kNumberMask) {
    const auto [entry, is_new] = by_number_.try_emplace(number, name);
    if (is_new) oldest_first_.push_back(number);
    if (entry->second == name) break;
  }
  if (oldest_first_.size() > kMaxNames) {
    by_number_.erase(oldest_first_.front());
    oldest_first_.pop_front();
  }
  const IpAddress first = network::fake_ip_range(family).first;
  std::vector<std::uint8_t> bytes(first.bytes().begin(), first.bytes().end());
  for (auto byte = bytes.rbegin(); number != 0; ++byte, number >>= 8U)
    *byte = static_cast<std::uint8_t>(number);
  return IpAddress(bytes);
}

bool FakeIpResolver::is_fake_ip(const IpAddress& address) {
  return network::fake_ip_range(address.family()).contains(address);
}

std::optional<std::string> FakeIpResolver::name_of(const IpAddress& fake_ip) const {
  std::uint32_t number = 0;
  for (const std::uint8_t byte : fake_ip.bytes().last(3)) number = (number << 8U) | byte;
  const std::scoped_lock lock(mutex_);
  const auto found = by_number_.find(number);
  return found == by_number_.end() ? std::nullopt : std::optional(found->second);
}

FakeIpResolver::Lookup FakeIpResolver::look_up(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = lookups_.find(name); found != lookups_.end()) {
    const auto& [answer, asked] = found->second;
    const bool is_under_way = answer.wait_until(asked) != std::future_status::ready;
    if (is_under_way || Clock::now() < asked + kRemember) return found->second;
  }
  if (lookups_.size() >= kMaxResolved) lookups_.clear();
  const auto promise = std::make_shared<std::promise<Resolution>>();
  const Lookup lookup{promise->get_future(), Clock::now()};
  if (!resolvers_.start([promise, name] { promise->set_value(resolve_on_host(name)); }))
    promise->set_value({.has_failed = true});
  return lookups_[name] = lookup;
}

Resolution FakeIpResolver::resolve(const std::string& name, Timeout timeout) {
  const auto [answer, asked] = look_up(name);
  if (timeout && answer.wait_until(asked + *timeout) != std::future_status::ready)
    return {.has_failed = true};
  return answer.get();
}

}  // namespace sandfork::relay
