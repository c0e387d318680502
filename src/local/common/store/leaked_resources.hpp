// What a sandbox has outside the store. Its keeper notes each thing in the sandbox's folder before
// it can matter, so that whoever comes after a crash can clear it away.
#pragma once

#include <sys/types.h>

#include <string>

namespace sandfork::store {

void note_init(int folder, pid_t pid);
/// The note of an init stays until the sandbox is stopped in good order.
bool has_note_of_init(int folder);
void forget_init(int folder);
void note_cgroup(int folder, const std::string& path);

/// Waits until the sandbox's last processes are gone, and removes its cgroups. It must have no init
/// that is not dying.
void clear_remains(int folder);

}  // namespace sandfork::store
