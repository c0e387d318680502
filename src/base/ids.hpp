// Makes and recognises random ids, such as those of sandboxes and snapshots.
#pragma once

#include <string>
#include <string_view>

namespace sandfork {

/// Returns `PREFIX-` and 16 random hexadecimal digits.
std::string random_id(std::string_view prefix);

/// Returns whether `text` has the form of an id, with any prefix of lower-case letters.
bool is_id(std::string_view text);

}  // namespace sandfork
