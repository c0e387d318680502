// A sandbox's network, in words.
#pragma once

#include <sandfork/sandbox.hpp>

#include "apps/cli/output.hpp"

namespace sandfork::cli {

void add_network(Table& table, const SandboxInfo& info, const NetworkStatus& status);

/// On stderr, for a sandbox that is about to go, and so cannot be inspected.
void print_refusals(const NetworkStatus& status);

}  // namespace sandfork::cli
