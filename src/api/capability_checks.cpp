#include "api/capability_checks.hpp"

#include "base/errors.hpp"

namespace sandfork {
namespace {

[[noreturn]] void refuse(const Provider& provider, const std::string& what) {
  fail(ErrorCode::unsupported, "the provider " + provider.name() + " does not support " + what +
                                   "; see `sandfork providers`");
}

}  // namespace

void require_capability(const Provider& provider, Capability capability, const std::string& what) {
  if (!provider.capabilities().supports(capability)) refuse(provider, what);
}

void require_supported(const Provider& provider, const NetworkPolicy& policy) {
  if (policy != NetworkPolicy{NetworkMode::allow_all})
    require_capability(provider, Capability::network, "network policies");
  if (!policy.allow.empty() || !policy.deny.empty())
    require_capability(provider, Capability::network_rules, "lists of allowed or denied hosts");
}

void require_supported(const CreateOptions& options) {
  const Provider& provider = options.provider;
  const auto require = [&](bool is_asked, Capability capability, const std::string& what) {
    if (is_asked) require_capability(provider, capability, what);
  };
  const Limits& limits = options.limits;
  require(limits.cpus || limits.memory || limits.pids, Capability::limits, "limits");
  if (limits.pids && provider.capabilities().mode(Capability::limits) != CapabilityMode::full)
    refuse(provider, "a limit on processes");
  require(limits.disk.has_value(), Capability::disk_limit, "a limit on disk");
  require(limits.ttl.has_value(), Capability::ttl, "a lifetime");
  require(options.idle.has_value(), Capability::idle_stop, "stopping when idle");
  require(options.from.has_value(), Capability::snapshot, "snapshots");
  require(options.image.value_or("default") != "default", Capability::images, "choosing an image");
  require(options.secrets && !options.secrets->empty(), Capability::broker, "secrets");
  require(options.host_ports && !options.host_ports->empty(), Capability::host_ports, "host ports");
  if (options.network) require_supported(provider, *options.network);
}

}  // namespace sandfork
