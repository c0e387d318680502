// Encodes and decodes base64, with nettle.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandfork {

std::string to_base64(std::string_view bytes);
/// Skips white space, and returns nothing if the text is not base64.
std::optional<std::string> from_base64(std::string_view text);

/// Returns the JSON text of a JWT's claims, or an empty text for another kind of token.
std::string jwt_claims(std::string_view token);

}  // namespace sandfork
