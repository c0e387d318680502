// The ids that `/etc/subuid` and `/etc/subgid` give to users.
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

/// The first range in the text of such a file that belongs to the user and is large enough.
std::optional<std::uint32_t> find_subordinate_range(std::string_view text,
                                                    const std::string& user_name, uid_t uid);

/// The start of the caller's range in the file at `path`. Root has a range without being listed.
std::optional<std::uint32_t> callers_first_subordinate_id(const std::string& path,
                                                          const std::string& user_name);

/// The first id above all ranges in the file at `path`.
std::uint64_t end_of_subordinate_ranges(const std::string& path);

}  // namespace sandfork
