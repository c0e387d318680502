// Parses and formats durations, sizes and times as users write and read them. The `option`
// parameters name the option in the error message.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork {

[[noreturn]] void refuse_value(const std::string& option, const std::string& text,
                               const std::string& expected);

/// Parses a number and a unit: `500ms`, `30s`, `1.5m`, `2h`, `1d`.
std::chrono::milliseconds parse_duration(const std::string& option, const std::string& text);
/// Parses bytes, or a number and a unit, each 1024 times the last: `512M`, `1.5g`, `2GB`, `2GiB`.
std::uint64_t parse_size(const std::string& option, const std::string& text);

/// Returns a text such as `12ms`, `3.4s` or `5m 06s`.
std::string format_duration(std::chrono::nanoseconds duration);
/// Returns the time in RFC 3339 form, in UTC.
std::string format_time(Time time);

}  // namespace sandfork
