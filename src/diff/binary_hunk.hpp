// The form in which a git patch holds a binary file: deflated, and then in base 85.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace sandfork::diff {

/// A hunk with the whole content, and the empty line that ends it. Returns nothing if the deflated
/// content takes more than `room` bytes.
std::optional<std::string> literal_hunk(std::string_view content, std::size_t room);

/// Returns the content of the hunk with which `text` starts, and removes that hunk from `text`.
/// Returns nothing if there is none, if it is malformed, or if its content is over `largest` bytes.
std::optional<std::string> take_literal_hunk(std::string_view& text, std::size_t largest);

}  // namespace sandfork::diff
