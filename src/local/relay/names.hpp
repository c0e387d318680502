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
#include "local/relay/workers.hpp"

namespace sandfork::relay {

struct Resolution {
  /// In the order in which to try them.
  std::vector<IpAddress> addresses{};
  /// There are none since the resolver failed, and not since it knows no such name.
  bool has_failed = false;
};

/// The names that a sandbox has looked up. It gets a stand-in address for each, so the address of a
/// connection tells which name it is for, however many share a real one.
class Names {
 public:
  IpAddress stand_in(const std::string& name, int family);
  static bool is_stand_in(const IpAddress& address);
  /// Returns nothing for one that was not handed out.
  std::optional<std::string> name_of(const IpAddress& stand_in) const;

  /// Asks the host's resolver, and remembers the answer for a moment, since a connection follows
  /// each lookup. `patience` counts from when it was asked.
  Resolution resolve(const std::string& name, Timeout wait_context);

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
  Workers resolvers_{most_connections() / 2};
};

}  // namespace sandfork::relay
