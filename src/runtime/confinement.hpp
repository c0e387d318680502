// What a sandbox's first process gives up, and so every process after it.
#pragma once

namespace sandfork::runtime {

/// Sets resource limits that do not depend on the caller's shell. Must come before the sandbox's
/// user namespace is made: that namespace takes the process limit as one for all its users
/// together.
void set_resource_limits();

/// Becomes root of the sandbox's user namespace, bounded by the capabilities Docker grants.
void become_sandbox_root();

/// Does not set `no_new_privs`, which would break `sudo`, and so needs CAP_SYS_ADMIN.
void load_seccomp_filter();

}  // namespace sandfork::runtime
