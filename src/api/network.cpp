// Implements `Network` and `Ports`: each call checks its arguments, and passes them to the driver.
#include <sandfork/network.hpp>

#include "api/capability_checks.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"

namespace sandfork {

Network::Network(std::shared_ptr<SandboxState> sandbox) : sandbox_(std::move(sandbox)) {}

void Network::set_policy(const NetworkPolicy& policy) const {
  sandbox_->call("network.set_policy", [&] {
    validate_policy(policy);
    require_capability(sandbox_->provider, Capability::network_change, "changing a network policy");
    require_supported(sandbox_->provider, policy);
    policy.only_adds_denies() ? sandbox_->driver->add_denies(policy.deny)
                              : sandbox_->driver->set_network_policy(policy.applied_to({}));
  });
}

void Network::add_host_port(const HostPort& port) const {
  sandbox_->call("network.add_host_port", [&] {
    validate_host_ports({port});
    require_capability(sandbox_->provider, Capability::host_ports, "host ports");
    sandbox_->driver->add_host_port(port);
  });
}

void Network::remove_host_port(std::uint16_t inside) const {
  sandbox_->call("network.remove_host_port", [&] {
    validate_port(inside);
    require_capability(sandbox_->provider, Capability::host_ports, "host ports");
    sandbox_->driver->remove_host_port(inside);
  });
}

NetworkStatus Network::status() const {
  return sandbox_->call("network.status", [&] { return sandbox_->driver->network_status(); });
}

Observation Network::observe(OnBrokeredRequest on_request) const {
  return sandbox_->use("network.observe", [&] {
    if (!on_request) fail_input("the callback is empty");
    return Observation(sandbox_, sandbox_->driver->observe(std::move(on_request)));
  });
}

Loan Network::lend(const std::vector<Route>& routes) const {
  return sandbox_->use("network.lend",
                       [&] { return Loan(sandbox_->driver->lend(validated(routes))); });
}

Loan::Loan(std::unique_ptr<LoanDriver> driver) : driver_(std::move(driver)) {}
Loan::Loan(Loan&& other) noexcept = default;
Loan& Loan::operator=(Loan&& other) noexcept = default;
Loan::~Loan() = default;

const std::vector<Route>& Loan::routes() const { return driver_->routes(); }

Observation::Observation(std::shared_ptr<SandboxState> sandbox,
                         std::unique_ptr<ObservationDriver> driver)
    : sandbox_(std::move(sandbox)), driver_(std::move(driver)) {}
Observation::Observation(Observation&& other) noexcept = default;
Observation& Observation::operator=(Observation&& other) noexcept = default;
Observation::~Observation() = default;

void Observation::finish() {
  if (const auto driver = std::move(driver_))
    sandbox_->call("network.observe", [&] { driver->finish(); });
}

Ports::Ports(std::shared_ptr<SandboxState> sandbox) : sandbox_(std::move(sandbox)) {}

ExposedPort Ports::expose(std::uint16_t port, const ExposeOptions& options) const {
  return sandbox_->use("ports.expose", [&] {
    validate_port(port);
    if (options.listen) validate_port(*options.listen);
    if (options.until_stop && (options.listen || options.any_user))
      fail_input(
          "a port that closes at the next stop can be neither chosen nor opened to any user");
    return sandbox_->driver->expose_with(port, options);
  });
}

void Ports::close(std::uint16_t port) const {
  sandbox_->call("ports.close", [&] {
    validate_port(port);
    sandbox_->driver->close_port(port);
  });
}

}  // namespace sandfork
