#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandfork {

std::string to_base64(std::string_view bytes);
/// Skips white space.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace sandfork
