// Keeps a sandbox's record and its live network in step.

#include "api/status_errors.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/keeper/instance.hpp"

namespace sandfork::keeper {

void Instance::attach_network(Fd secrets_fd) {
  network_.emplace(programs_.relay.get(), programs_.peers, running_.network.get(), record_,
                   std::move(secrets_fd));
}

void Instance::change_record(const std::function<void(records::SandboxRecord&)>& change) {
  records::SandboxRecord changed = record_;
  change(changed);
  store::ensure_free_space(*store_);
  store::Sandboxes(*store_).rewrite(changed);
  record_ = std::move(changed);
}

void Instance::set_policy(const NetworkPolicy& policy, const TakeSecretsFd& take_secrets_fd) {
  const NetworkPolicy next = policy.applied_to(record_.settings.network);
  validate_policy(next);
  const auto record = [&] {
    change_record([&](records::SandboxRecord& changed) { changed.settings.network = next; });
  };
  network_ ? network_->set_policy(next, record, take_secrets_fd) : record();
}

void Instance::set_host_port(std::uint16_t inside, std::optional<std::uint16_t> host) {
  std::vector<HostPort> ports = record_.settings.host_ports;
  std::erase_if(ports, [&](const HostPort& port) { return port.inside == inside; });
  if (host) ports = with_host_port(std::move(ports), HostPort::mapped(*host, inside));
  validate_host_ports(ports);
  const auto record = [&] {
    change_record([&](records::SandboxRecord& changed) { changed.settings.host_ports = ports; });
  };
  network_ ? network_->set_host_ports(ports, record) : record();
}

records::PortRecord Instance::expose(std::uint16_t port, const ExposeOptions& options) {
  if (!network_) throw stopped_error(record_.id);
  const auto earlier = records::find_port(record_, port);
  const auto record = [&](const records::PortRecord& next) {
    if (earlier && earlier->host_port == next.host_port && earlier->any_user == next.any_user)
      return;
    change_record([&](records::SandboxRecord& changed) {
      records::forget_port(changed, port);
      changed.exposed.push_back(next);
    });
  };
  return network_->expose(port, options, earlier ? std::optional(earlier->host_port) : std::nullopt,
                          record);
}

void Instance::close_port(std::uint16_t port) {
  if (records::find_port(record_, port))
    change_record([&](records::SandboxRecord& changed) { records::forget_port(changed, port); });
  if (network_) network_->close_port(port);
}

}  // namespace sandfork::keeper
