// Converts events and usage to and from the JSON of records and `--json`. Never rename a key.
#pragma once

#include <sandfork/events.hpp>

#include "base/json/json.hpp"

namespace sandfork::agents {

Json to_json(const Event& event);
Json to_json(const TokenUsage& usage);
/// Returns null for `Ending::none`.
Json to_json(Ending ending);
/// Durations and times are fractional milliseconds, and times count from 1970.
Json to_json(std::chrono::nanoseconds duration);
Json to_json(Time time);

/// Returns nothing for an event whose type only a later release knows.
std::optional<Event> event_from_json(const Json& json);
TokenUsage usage_from_json(const Json& json);
Time time_from_json(const Json& json);

/// Returns the enumerator, up to `last`, for which `to_string` gives this name.
template <class Enum>
std::optional<Enum> enum_named(const std::string& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  return std::nullopt;
}

}  // namespace sandfork::agents
