// Finds and removes HTTP headers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork::http {

/// Returns the first header of that name. Give `name` in lower case; it matches in any case.
std::optional<std::string> find_header(const Headers& headers, std::string_view name);
void erase_header(Headers& headers, std::string_view name);

/// Removes the hop-by-hop headers, which describe one connection and must not pass a proxy.
Headers end_to_end(Headers headers);

}  // namespace sandfork::http
