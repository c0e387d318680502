#pragma once

#include <sandfork/providers.hpp>

#include "remote/core/declaration.hpp"

namespace sandfork::docker {

const remote::Declaration& declaration();
Provider make_provider(const ProviderOptions& options);

}  // namespace sandfork::docker
