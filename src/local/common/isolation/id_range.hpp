// The host ids that sandboxes run under.
//
// Two user namespaces nest. In the outer one, 0 is the caller and 1 to 65536 are the range; keepers
// and all work on layers run there. In a sandbox's own, 0 to 65535 are the outer 1 to 65536.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/sys/files.hpp"
#include "base/sys/subordinate_ids.hpp"

namespace sandfork::isolation {

inline constexpr std::uint32_t kIdCount = kSubordinateIdCount;

/// What the outer namespace calls a sandbox's user or group id.
constexpr std::uint32_t outer_id(std::uint32_t inner) { return inner + 1; }
/// A mount point that we made belongs to the caller, and counts as root's.
constexpr std::uint32_t inner_id(std::uint32_t outer) { return outer > 0 ? outer - 1 : 0; }

inline constexpr Owner kSandboxRoot{outer_id(0), outer_id(0)};

/// The caller's range from `/etc/subuid` and `/etc/subgid`. Root has one without being listed.
IdRange callers_id_range(const std::string& user_name);

/// The command that gives the user a range which nobody else has.
std::string id_range_fix(const std::string& user_name);

}  // namespace sandfork::isolation
