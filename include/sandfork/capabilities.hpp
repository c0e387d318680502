// The features that a provider may have, and the modes in which it has them.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>
#include <utility>

namespace sandfork {

enum class Capability {
  run,             ///< Commands. Mode: `separate_streams` or `combined_stream`.
  files,           ///< Everything in `Files`.
  processes,       ///< Background processes.
  terminal,        ///< Processes on a terminal.
  snapshot,        ///< Mode: `filesystem`, `disk` or `memory`.
  live_snapshot,   ///< A snapshot is one instant, and the source's processes carry on.
  stop,            ///< `stop` and `start`. Mode: `filesystem` or `disk`.
  connect,         ///< Listing sandboxes, and connecting to them.
  images,          ///< All the calls on images. Or mode: `named`.
  pause,           ///< `pause` and `resume`, which keep the processes.
  rollback,        ///< Putting a sandbox's files back to a snapshot.
  diff,            ///< Comparing sandboxes and snapshots.
  archives,        ///< Exporting and importing snapshots.
  limits,          ///< CPU, memory and process limits, and `usage`. Or mode: `machine_size`.
  disk_limit,      ///< `Limits::disk`. Or mode: `machine_size`.
  ttl,             ///< `Limits::ttl`.
  storage,         ///< `disk_usage` and `check`.
  network,         ///< `deny_all`. Without it, a sandbox has the provider's own network.
  network_rules,   ///< The `allow` and `deny` of a policy. Or mode: `partial`.
  network_change,  ///< `Network::set_policy`.
  broker,          ///< Secrets, temporary routes, and observing their requests.
  host_ports,      ///< Ports of the host in the sandbox.
  ports,           ///< `Ports::expose`. Mode: `loopback`, `authenticated` or `public_url`.
  idle_stop,       ///< `CreateOptions::idle`.
};

enum class CapabilityMode {
  none,
  full,
  separate_streams,
  combined_stream,
  filesystem,  ///< Keeps every file with all its metadata, in `/tmp` and `/dev/shm` too.
  /// Keeps what is on disk, maybe without holes, attributes or exact times. Programs may notice:
  /// renaming a directory that was kept can fail with `EXDEV`, and a blocked write can end early.
  disk,
  memory,         ///< Keeps the processes too.
  named,          ///< `CreateOptions::image` can only name one of the service's images.
  machine_size,   ///< Limits pick a machine size. Processes cannot be limited.
  partial,        ///< Some forms of entry work. The others fail with `unsupported`.
  loopback,       ///< The URL is on this machine.
  authenticated,  ///< The URL is the service's, and needs `ExposedPort::headers`.
  public_url,     ///< Anyone who has the URL can use it.
};

std::string_view to_string(Capability capability);
std::string_view to_string(CapabilityMode mode);

/// What a provider can do, and in which mode. A call that needs anything else fails with
/// `unsupported`.
class Capabilities {
 public:
  using Entry = std::pair<const Capability, CapabilityMode>;

  Capabilities(std::initializer_list<Entry> entries = {}) : modes_(entries) {}

  void set(Capability capability, CapabilityMode mode) { modes_[capability] = mode; }
  CapabilityMode mode(Capability capability) const;
  bool supports(Capability capability) const { return mode(capability) != CapabilityMode::none; }

  auto begin() const { return modes_.begin(); }
  auto end() const { return modes_.end(); }

 private:
  std::map<Capability, CapabilityMode> modes_;
};

}  // namespace sandfork
