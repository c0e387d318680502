// Applies resource limits, drops capabilities and loads the seccomp filter. A sandbox's first
// process does this, and every later process inherits the result.
#pragma once

#include <cstdint>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

/// Sets resource limits that do not depend on the caller's shell. Call it before the sandbox's user
/// namespace is made, because that namespace applies the process limit to all its users together.
void set_resource_limits(std::uint32_t processes);

/// Pins the process to those CPUs. Nothing in the sandbox can choose others afterwards.
void pin_to_cpus(const std::vector<std::size_t>& cpus);

/// Becomes root of the sandbox's user namespace, bounded by the capabilities Docker grants.
void become_sandbox_root();

/// Loads the filter without `no_new_privs`, which would break `sudo`, so it needs CAP_SYS_ADMIN.
/// With `rename_assist`, returns the listener on which renames are announced.
Fd load_seccomp_filter(bool rename_assist);

}  // namespace sandfork::isolation
