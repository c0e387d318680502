// What a sandbox's first process gives up, and so every process after it.
#pragma once

#include <cstdint>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

/// Sets resource limits that do not depend on the caller's shell. Must come before the sandbox's
/// user namespace is made: that namespace takes the process limit as one for all its users
/// together.
void set_resource_limits(std::uint32_t processes);

/// For good: nothing in the sandbox can choose others.
void pin_to_cpus(const std::vector<std::size_t>& cpus);

/// Becomes root of the sandbox's user namespace, bounded by the capabilities Docker grants.
void become_sandbox_root();

/// Does not set `no_new_privs`, which would break `sudo`, and so needs CAP_SYS_ADMIN. With
/// `rename_assist`, returns the listener on which renames are announced.
Fd load_seccomp_filter(bool rename_assist);

}  // namespace sandfork::isolation
