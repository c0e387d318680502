// The names of the API's enum values, as the command line, JSON and Python show them.
#include <sandfork/capabilities.hpp>
#include <sandfork/provider.hpp>

#include "api/description/sandbox_results.hpp"

namespace sandfork {

using description::enumerator_name;

CapabilityMode Capabilities::mode(Capability capability) const {
  const auto found = modes_.find(capability);
  return found == modes_.end() ? CapabilityMode::none : found->second;
}

std::string_view to_string(Capability capability) {
  switch (capability) {
    case Capability::run: return "run";
    case Capability::files: return "files";
    case Capability::processes: return "processes";
    case Capability::terminal: return "terminal";
    case Capability::snapshot: return "snapshot";
    case Capability::live_snapshot: return "live_snapshot";
    case Capability::stop: return "stop";
    case Capability::connect: return "connect";
    case Capability::images: return "images";
    case Capability::pause: return "pause";
    case Capability::rollback: return "rollback";
    case Capability::diff: return "diff";
    case Capability::archives: return "archives";
    case Capability::limits: return "limits";
    case Capability::disk_limit: return "disk_limit";
    case Capability::ttl: return "ttl";
    case Capability::storage: return "storage";
    case Capability::network: return "network";
    case Capability::network_rules: return "network_rules";
    case Capability::network_change: return "network_change";
    case Capability::broker: return "broker";
    case Capability::host_ports: return "host_ports";
    case Capability::ports: return "ports";
    case Capability::idle_stop: return "idle_stop";
  }
  return "unknown";
}

std::string_view to_string(CapabilityMode mode) {
  switch (mode) {
    case CapabilityMode::none: return "none";
    case CapabilityMode::full: return "full";
    case CapabilityMode::separate_streams: return "separate_streams";
    case CapabilityMode::combined_stream: return "combined_stream";
    case CapabilityMode::filesystem: return "filesystem";
    case CapabilityMode::disk: return "disk";
    case CapabilityMode::memory: return "memory";
    case CapabilityMode::named: return "named";
    case CapabilityMode::machine_size: return "machine_size";
    case CapabilityMode::partial: return "partial";
    case CapabilityMode::loopback: return "loopback";
    case CapabilityMode::authenticated: return "authenticated";
    case CapabilityMode::public_url: return "public_url";
  }
  return "unknown";
}

std::string_view to_string(NetworkMode mode) {
  switch (mode) {
    case NetworkMode::deny_all: return "deny-all";
    case NetworkMode::allow_all: return "allow-all";
    case NetworkMode::unspecified: return "unspecified";
  }
  return "unknown";
}

std::string_view to_string(PullPolicy policy) {
  switch (policy) {
    case PullPolicy::if_not_present: return "if-not-present";
    case PullPolicy::always: return "always";
    case PullPolicy::never: return "never";
  }
  return "unknown";
}

std::string_view to_string(Image::Origin origin) { return enumerator_name(origin); }
std::string_view to_string(Diagnosis::Verdict verdict) { return enumerator_name(verdict); }
std::string_view to_string(SandboxStatus status) { return enumerator_name(status); }
std::string_view to_string(FileType type) { return enumerator_name(type); }
std::string_view to_string(Change::Kind kind) { return enumerator_name(kind); }

}  // namespace sandfork
