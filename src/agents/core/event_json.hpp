// Events, usage and spans as records and `--json` spell them. Add keys, and never rename one.
#pragma once

#include <sandfork/events.hpp>

#include "base/json/json.hpp"

namespace sandfork::agents {

Json to_json(const Event& event);
Json to_json(const TokenUsage& usage);
Json to_json(const Span& span);
/// Null for `none`.
inline Json to_json(Ending ending) {
  return ending == Ending::none ? Json() : Json(to_string(ending));
}
/// Milliseconds, with a fraction. A time counts from 1970.
Json to_json(std::chrono::nanoseconds duration);
Json to_json(Time time);

/// Returns nothing for a type of a later release.
std::optional<Event> event_from_json(const Json& json);
TokenUsage usage_from_json(const Json& json);
Span span_from_json(const Json& json);
std::chrono::nanoseconds duration_from_json(const Json& json);
inline Time time_from_json(const Json& json) { return Time(duration_from_json(json)); }

/// The value up to `last` that `to_string` gives this name.
template <class Enum>
std::optional<Enum> enum_named(const std::string& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == name) return static_cast<Enum>(value);
  }
  return std::nullopt;
}

}  // namespace sandfork::agents
