// The reaper is a process that outlives a client, and destroys the client's remote sandboxes when
// the client or their `ttl` ends. It exits when it has none left to watch.
#pragma once

#include <cstdint>
#include <string>

#include "base/ipc/channel.hpp"

namespace sandfork::remote {

class ProviderState;

/// The descriptor on which `sandfork-remote` finds its channel.
inline constexpr int kClientFd = 3;

/// The first message to a reaper. Keys travel in it, so that no other process can read them.
struct StartReaper {
  static constexpr std::uint32_t kType = 620;
  std::string provider{};
  Env variables{};
  std::string home{};
  std::int32_t client = 0;
  static auto fields(auto& m) { return std::tie(m.provider, m.variables, m.home, m.client); }
};

struct WatchSandbox {
  static constexpr std::uint32_t kType = 621;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

/// Starts `sandfork-remote`. Its first message makes it a reaper or a port forwarder.
Channel start_helper();

/// Runs the reaper's loop in this process.
void run_reaper(ProviderState& provider_state, Channel& client, pid_t client_pid);

}  // namespace sandfork::remote
