// Makes and recognises random ids, such as those of sandboxes and snapshots.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandfork {

/// Returns `PREFIX-` and 16 random hexadecimal digits.
std::string random_id(std::string_view prefix);

/// Returns whether `text` has the form of an id, with any prefix of lower-case letters.
bool is_id(std::string_view text);

/// Returns a hash (FNV-1a) that is the same in every release, for names that are stored.
std::uint64_t stable_hash(std::string_view text);

}  // namespace sandfork
