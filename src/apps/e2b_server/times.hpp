// Reads and writes times as E2B's clients do, to the millisecond.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork::e2b_server {

Time now();
std::int64_t to_unix_ms(Time time);
Time from_unix_ms(std::uint64_t count);
/// Formats a time in RFC 3339.
std::string timestamp(Time time);
std::optional<Time> parse_timestamp(const std::string& text);

}  // namespace sandfork::e2b_server
