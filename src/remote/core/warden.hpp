// A warden is a process that outlives the one that made some sandboxes, in order to destroy them
// when that one has ended, or their `ttl` has. It ends when it has none left to watch.
#pragma once

#include <cstdint>
#include <string>

#include "base/ipc/channel.hpp"

namespace sandfork::remote {

class Fleet;

/// Where the helper finds its channel.
inline constexpr int kClientFd = 3;

/// The first message to a warden. Keys go this way, so no other process can read them.
struct Appoint {
  static constexpr std::uint32_t kType = 620;
  std::string provider{};
  Env variables{};
  std::string home{};
  std::int32_t client = 0;
  static auto fields(auto& m) { return std::tie(m.provider, m.variables, m.home, m.client); }
};

struct Watch {
  static constexpr std::uint32_t kType = 621;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

/// Starts `sandfork-remote`, which has the job that its first message gives it.
Channel start_helper();
Channel start_warden(const Appoint& appointment);

/// The warden's side.
void keep_watch(Fleet& fleet, Channel& client, pid_t client_pid);

}  // namespace sandfork::remote
