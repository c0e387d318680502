// Tracks a sandbox's init and cgroups, which lie outside the store. The keeper notes each in the
// sandbox's `folder` before it is used, so that another process can clean up after a crash.
#pragma once

#include <sys/types.h>

#include <string>

namespace sandfork::store {

void note_init(int folder, pid_t pid);
/// The note of an init stays until the sandbox is stopped cleanly, so finding one reveals a crash.
bool has_note_of_init(int folder);
void forget_init(int folder);
void note_cgroup(int folder, const std::string& path);

/// Waits until the sandbox's last processes are gone, and removes its cgroups. The sandbox's init
/// must be dead or dying.
void clear_leaked_resources(int folder);

}  // namespace sandfork::store
