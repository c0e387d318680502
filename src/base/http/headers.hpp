#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork::http {

// Names are given in lower case, and match in any.

/// The first of that name.
std::optional<std::string> find_header(const Headers& headers, std::string_view name);
void erase_header(Headers& headers, std::string_view name);

/// Without those that describe one connection, which a proxy must not pass on.
Headers end_to_end(Headers headers);

}  // namespace sandfork::http
