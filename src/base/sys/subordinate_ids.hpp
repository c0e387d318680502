// Finds the caller's user name, and the ranges of ids that `/etc/subuid` and `/etc/subgid` give it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sandfork {

/// How many ids a user's sandboxes need.
inline constexpr std::uint32_t kSubordinateIdCount = 65536;
/// Relays run under this id of the range. A sandbox would call it 65535, which means "no user" to
/// much software and so goes unused.
inline constexpr std::uint32_t kRelayIdOffset = kSubordinateIdCount - 1;

/// The first of `kSubordinateIdCount` host ids, for users and for groups.
struct IdRange {
  std::uint32_t first_uid = 0;
  std::uint32_t first_gid = 0;
};

/// Returns the start of the user's first range that is large enough, in the text of such a file.
std::optional<std::uint32_t> find_subordinate_range(std::string_view text,
                                                    const std::string& user_name, uid_t uid);

/// Returns the start of the caller's range in the file at `path`. Root has one even if unlisted.
std::optional<std::uint32_t> callers_first_subordinate_id(const std::string& path,
                                                          const std::string& user_name);

/// Returns the first id above all ranges in the file at `path`.
std::uint64_t end_of_subordinate_ranges(const std::string& path);

/// Returns the caller's user name, or its id if it has no name. Static programs cannot call this.
std::string own_user_name();

}  // namespace sandfork
