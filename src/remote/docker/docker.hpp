// The Docker provider: the shared remote driver, with Docker's images and garbage collection.
#pragma once

#include <sandfork/providers.hpp>

#include "remote/core/declaration.hpp"

namespace sandfork::docker {

const remote::Declaration& declaration();
Provider make_provider(const ProviderOptions& options);

}  // namespace sandfork::docker
