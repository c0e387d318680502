// How a sandbox's folder tells its state without a word from its keeper, which may be busy.
#pragma once

#include <optional>
#include <string>

#include <sandfork/provider.hpp>

namespace sandfork::keeper {

/// In the sandbox's folder.
inline constexpr const char* kSocketName = "keeper.sock";

/// A sandbox that has no keeper is stopped. One that has is running, unless a mark says otherwise.
void mark_status(int folder, SandboxStatus status);
SandboxStatus status_of(int folder);
std::optional<int> keeper_pid(int folder);

}  // namespace sandfork::keeper
