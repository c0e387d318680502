// How a sandbox's folder tells its state without a word from its keeper, which may be busy.
#pragma once

#include <optional>
#include <string>

#include <sandfork/error.hpp>

namespace sandfork::keeper {

/// In the sandbox's folder.
inline constexpr const char* kSocketName = "keeper.sock";

/// A keeper may listen while its sandbox is stopped; it then leaves a mark.
void mark_stopped(int folder);
void mark_running(int folder);

bool is_running(int folder);
std::optional<int> keeper_pid(int folder);

Error stopped_error(const std::string& id);
Error destroyed_error(const std::string& id);

}  // namespace sandfork::keeper
