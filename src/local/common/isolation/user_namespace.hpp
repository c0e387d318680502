// Finds the host ids that sandboxes run under, and enters the user namespace that maps them.
//
// Two user namespaces nest. In the outer one, 0 is the caller and 1 to 65536 are the range. Keepers
// and all work on layers run there. In a sandbox's own, 0 to 65535 are the outer 1 to 65536.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/sys/files.hpp"
#include "base/sys/subordinate_ids.hpp"

namespace sandfork::isolation {

inline constexpr std::uint32_t kIdCount = kSubordinateIdCount;

/// Returns the outer namespace's number for a sandbox's user or group id.
constexpr std::uint32_t outer_id(std::uint32_t inner) { return inner + 1; }
/// The inverse of `outer_id`. The user who runs sandfork has no id in the sandbox. That user owns
/// the mount points that sandfork makes, and so is reported as root.
constexpr std::uint32_t inner_id(std::uint32_t outer) { return outer > 0 ? outer - 1 : 0; }

inline constexpr Owner kSandboxRoot{outer_id(0), outer_id(0)};

/// Returns the caller's range in `/etc/subuid` and `/etc/subgid`. Root has one even if unlisted.
IdRange callers_id_range(const std::string& user_name);

/// Returns the command that gives the user a range which nobody else has.
std::string id_range_fix(const std::string& user_name);

/// Returns in a child that is root of a new outer namespace. The calling process, which must have
/// no other threads, maps the ids and exits, so nobody has to wait for the child. The child
/// calls `meanwhile` before its ids are mapped.
void continue_in_outer_namespace(const IdRange& range, const std::function<void()>& meanwhile = {});

/// Runs `action` in a child that is root of a new outer namespace and of the other new
/// `namespaces`, and throws what it threw. The child dies with the caller, which must have no other
/// threads.
void run_in_outer_namespace(const IdRange& range, const std::function<void()>& action,
                            unsigned long namespaces = 0);

}  // namespace sandfork::isolation
