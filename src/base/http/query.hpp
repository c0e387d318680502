#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sandfork::http {

/// Leaves a `%` that begins no escape.
std::string url_decoded(std::string_view text);
/// `a=1&b=2`. The values of a name that comes again are joined with commas.
std::map<std::string, std::string> parse_query(std::string_view query);

}  // namespace sandfork::http
