// The client's side of a local sandbox's network: its status, exposed ports, observers of brokered
// requests, and temporary routes.
#pragma once

#include <memory>

#include <sandfork/driver.hpp>

#include "local/client/keeper_client.hpp"

namespace sandfork::local_provider {

NetworkStatus network_status(const KeeperClient& keeper);
ExposedPort expose(const KeeperClient& keeper, std::uint16_t port, const ExposeOptions& options);
std::unique_ptr<ObservationDriver> observe(const KeeperClient& keeper,
                                           OnBrokeredRequest on_request);
std::unique_ptr<LoanDriver> open_temporary_routes(const KeeperClient& keeper,
                                                  std::vector<Route> routes);

}  // namespace sandfork::local_provider
