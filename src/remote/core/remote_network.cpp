// The part of `RemoteSandboxDriver` that handles the network policy and exposed ports.
#include <algorithm>

#include "api/status_errors.hpp"
#include "api/values/network_layout.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"
#include "remote/core/remote_sandbox.hpp"

namespace sandfork::remote {
namespace {

using Stage = SandboxEntry::Stage;

/// Returns null if the port is not exposed, or its forwarder has ended.
const PortEntry* find_open(const SandboxEntry& entry, std::uint16_t port) {
  const auto found = std::ranges::find(entry.ports, port, &PortEntry::port);
  if (found == entry.ports.end()) return nullptr;
  return !found->forwarder || is_running(*found->forwarder) ? &*found : nullptr;
}

ExposedPort describe(const SandboxEntry& entry, const PortEntry& open) {
  const auto recorded = records::find_port(entry.record, open.port);
  return {.port = open.port,
          .url = open.url,
          .any_user = recorded && recorded->any_user &&
                      open.url == network::loopback_origin(recorded->host_port)};
}

std::uint16_t host_port_of(const PortEntry& open) {
  return parse_number<std::uint16_t>(open.url.substr(open.url.rfind(':') + 1)).value_or(0);
}

/// Replaces the port's forwarder. If the host's port changes, a failure leaves the old forwarder.
OpenedPort start_forwarding(Service& service, SandboxEntry& entry, std::uint16_t port,
                            const ExposeOptions& options) {
  std::optional<std::uint16_t> earlier;
  if (const PortEntry* open = find_open(entry, port)) {
    earlier = host_port_of(*open);
    if (!options.listen || options.listen == earlier) ProviderState::close_port(entry, port);
  } else if (const auto recorded = records::find_port(entry.record, port)) {
    earlier = recorded->host_port;
  }
  OpenedPort opened = service.forward(entry.remote_id, port, options, earlier);
  ProviderState::close_port(entry, port);
  entry.ports.push_back({port, opened.port.url, opened.forwarder});
  return opened;
}

}  // namespace

void RemoteSandboxDriver::set_network_policy(const NetworkPolicy& policy) {
  change([&](Entry& entry) {
    const NetworkPolicy next = policy.applied_to(entry.record.settings.network);
    validate_policy(next);
    state_->service().require_enforceable(next);
    if (entry.stage == Stage::stopped) throw stopped_error(id());
    state_->service().set_network_policy(entry.remote_id, next);
    entry.record.settings.network = next;
  });
}

void RemoteSandboxDriver::add_denies(const std::vector<std::string>& entries) {
  set_network_policy({.deny = entries});
}

NetworkStatus RemoteSandboxDriver::network_status() {
  const Entry entry = current();
  NetworkStatus status;
  for (const PortEntry& port : entry.ports) {
    if (find_open(entry, port.port) == nullptr) continue;
    status.exposed.push_back(describe(entry, port));
    if (has_ports(CapabilityMode::public_url)) status.exposed.back().any_user = true;
  }
  for (const records::PortRecord& port : entry.record.exposed) {
    if (find_open(entry, port.port) != nullptr) continue;
    status.exposed.push_back(
        {.port = port.port,
         .url = network::loopback_origin(port.host_port),
         .any_user = port.any_user,
         .fault = entry.stage == Stage::stopped
                      ? "the sandbox is stopped"
                      : "its forwarder is not running; expose the port again"});
  }
  return status;
}

bool RemoteSandboxDriver::has_ports(CapabilityMode mode) const {
  return state_->declaration().capabilities().mode(Capability::ports) == mode;
}

ExposedPort RemoteSandboxDriver::expose(std::uint16_t port) {
  ExposedPort exposed;
  change([&](Entry& entry) {
    if (entry.stage == Stage::stopped) throw stopped_error(id());
    ProviderState::close_port(entry, port);
    exposed = state_->service().expose(entry.remote_id, port).port;
    entry.ports.push_back({port, exposed.url});
  });
  return exposed;
}

ExposedPort RemoteSandboxDriver::expose_with(std::uint16_t port, const ExposeOptions& options) {
  if (has_ports(CapabilityMode::public_url) && !options.listen) {
    if (!options.any_user)
      fail(ErrorCode::unsupported,
           "this provider's ports are open to anyone who has the URL; to accept that, give "
           "--any-user, or `any_user` in the libraries");
    ExposedPort exposed = expose(port);
    exposed.any_user = true;
    return exposed;
  }
  if (!has_ports(CapabilityMode::loopback)) return SandboxDriver::expose_with(port, options);
  ExposedPort exposed;
  change([&](Entry& entry) {
    if (entry.stage == Stage::stopped) throw stopped_error(id());
    const PortEntry* open = find_open(entry, port);
    if (open != nullptr) {
      exposed = describe(entry, *open);
      // A forwarder without a record may be from a release that let any user in.
      const bool is_as_asked = records::find_port(entry.record, port) &&
                               exposed.any_user == options.any_user &&
                               (!options.listen || options.listen == host_port_of(*open));
      if (options.until_stop || is_as_asked) return;
    } else if (entry.ports.size() >= kMaxExposedPorts) {
      fail(ErrorCode::exhausted, "a sandbox can have at most 256 exposed ports; close one");
    }
    const OpenedPort opened = start_forwarding(state_->service(), entry, port, options);
    exposed = opened.port;
    if (options.until_stop) return;
    records::forget_port(entry.record, port);
    entry.record.exposed.push_back({port, opened.host_port, options.any_user});
  });
  return exposed;
}

void RemoteSandboxDriver::close_port(std::uint16_t port) {
  if (!has_ports(CapabilityMode::loopback)) {
    SandboxDriver::close_port(port);
    return;
  }
  change([&](Entry& entry) {
    records::forget_port(entry.record, port);
    ProviderState::close_port(entry, port);
  });
}

void RemoteSandboxDriver::reopen_ports(Entry& entry) const {
  for (const records::PortRecord& port : entry.record.exposed) {
    if (find_open(entry, port.port) != nullptr) continue;
    best_effort([&] {
      start_forwarding(state_->service(), entry, port.port, {port.host_port, port.any_user});
    });
  }
}

}  // namespace sandfork::remote
