// Gives each name that a sandbox looks up a fake IP of its own, so that a connection's address
// tells which name it is for. It also resolves those names to real addresses on the host.
#pragma once

#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/net/address.hpp"
#include "base/wait.hpp"
#include "local/relay/thread_pool.hpp"

namespace sandfork::relay {

struct Resolution {
  /// The addresses, in the order in which to try them.
  std::vector<IpAddress> addresses{};
  /// The resolver failed, as opposed to answering that there is no such name.
  bool has_failed = false;
};

class FakeIpResolver {
 public:
  IpAddress fake_ip(const std::string& name, int family);
  static bool is_fake_ip(const IpAddress& address);
  /// Returns nothing for a fake IP that was not handed out.
  std::optional<std::string> name_of(const IpAddress& fake_ip) const;

  /// Asks the host's resolver, and caches the answer briefly, since a connection follows each
  /// lookup. `timeout` counts from the moment at which the resolver was first asked.
  Resolution resolve(const std::string& name, Timeout timeout);

 private:
  struct Lookup {
    std::shared_future<Resolution> answer;
    Clock::time_point asked;
  };

  Lookup look_up(const std::string& name);

  mutable std::mutex mutex_;
  std::map<std::uint32_t, std::string> by_number_;
  std::deque<std::uint32_t> oldest_first_;
  std::map<std::string, Lookup> lookups_;
  ThreadPool resolvers_{most_connections() / 2};
};

}  // namespace sandfork::relay
