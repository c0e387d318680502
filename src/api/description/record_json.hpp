// Converts a described record to JSON, and reads the stored form back. A duration is in
// milliseconds, under a key that ends with `_ms`.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>

#include "api/description/sandbox_results.hpp"
#include "base/json/json.hpp"
#include "base/text/quantities.hpp"

namespace sandfork::description {

enum class JsonStyle : std::uint8_t {
  /// For `--json` on sandboxes. Times are in ISO 8601, and milliseconds are whole.
  printed,
  /// For runs. A time is the duration since 1970, and milliseconds have a fraction. Records that
  /// are on disk depend on these keys, so never rename one.
  stored,
};

template <class T>
concept Duration = std::convertible_to<T, std::optional<std::chrono::nanoseconds>>;

template <class Value>
std::string json_key(const FieldDescription& field, JsonStyle style) {
  const bool is_ms = Duration<Value> || (std::same_as<Value, Time> && style == JsonStyle::stored);
  return std::string(field.json_key != nullptr ? field.json_key : field.name) +
         (is_ms ? "_ms" : "");
}

inline bool is_in_json(const FieldDescription& field, JsonStyle style) {
  return !field.has(style == JsonStyle::stored ? kNotInJson | kNotStored : kNotInJson);
}

template <DescribedRecord T>
Json record_json(const T& record, JsonStyle style = JsonStyle::printed);

template <class T>
Json value_json(const T& value, JsonStyle style = JsonStyle::printed) {
  using namespace std::chrono;
  const bool is_stored = style == JsonStyle::stored;
  if constexpr (DescribedRecord<T>) {
    return record_json(value, style);
  } else if constexpr (DescribedEnum<T>) {
    const bool is_null = is_stored && std::ranges::count(EnumDescription<T>::values(), value) == 0;
    return is_null ? Json() : Json(to_string(value));
  } else if constexpr (requires { value.has_value(); }) {
    return value ? value_json(*value, style) : Json();
  } else if constexpr (Duration<T>) {
    if (!is_stored || std::same_as<T, milliseconds>) return round<milliseconds>(value).count();
    return static_cast<double>(round<microseconds>(value).count()) / 1000;
  } else if constexpr (std::same_as<T, Time>) {
    return is_stored ? value_json(value.time_since_epoch(), style) : Json(format_time(value));
  } else if constexpr (std::same_as<T, HostPort>) {
    return value.host == value.inside ? Json(value.host) : Json(to_string(value));
  } else if constexpr (std::same_as<T, Headers>) {
    return Env(value.begin(), value.end());
  } else if constexpr (std::convertible_to<T, Json>) {
    return value;
  } else if constexpr (requires { typename T::mapped_type; }) {
    return Json::object({value.begin(), value.end()});
  } else {
    std::vector<Json> items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(value_json(item, style));
    return items;
  }
}

template <DescribedRecord T>
Json record_json(const T& record, JsonStyle style) {
  std::vector<Json::Member> members;
  for_each_field<T>([&](auto get, const FieldDescription& field) {
    if (!is_in_json(field, style)) return;
    const auto& value = std::invoke(get, record);
    const Json json = value_json(value, style);
    const bool is_null = field.has(kNullIfEmpty) && (json == Json("") || json == Json(0));
    members.emplace_back(json_key<std::decay_t<decltype(value)>>(field, style),
                         is_null ? Json() : json);
  });
  return Json::object(members);
}

template <class T>
Json stored_json(const T& value) {
  return value_json(value, JsonStyle::stored);
}

template <DescribedRecord T>
void read_members(const Json& json, T& record);

/// Reads what `stored_json` wrote. A value that is missing or of another type reads as empty, 0 or
/// false. An enum whose name is unknown keeps `value`, which in a record is the member's default.
template <class T>
T from_stored(const Json& json, T value = {}) {
  if constexpr (DescribedRecord<T>) {
    read_members(json, value);
  } else if constexpr (DescribedEnum<T>) {
    for (const T each : EnumDescription<T>::values()) {
      if (json.text() == to_string(each)) value = each;
    }
  } else if constexpr (requires { value.has_value(); }) {
    // An optional is a number or an enum. It stays unset for another type or an unknown name.
    const auto inner = from_stored<typename T::value_type>(json);
    if (std::is_enum_v<typename T::value_type> ? json == stored_json(inner) : json.is_number())
      value = inner;
  } else if constexpr (std::same_as<T, std::chrono::nanoseconds>) {
    value = std::chrono::microseconds(std::llround(std::clamp(json.number(), 0.0, 9e12) * 1000));
  } else if constexpr (std::same_as<T, Time>) {
    value = Time(from_stored<std::chrono::nanoseconds>(json));
  } else if constexpr (std::same_as<T, bool>) {
    value = json.is_true();
  } else if constexpr (std::same_as<T, double>) {
    value = json.number();
  } else if constexpr (std::integral<T> || Duration<T>) {
    value = static_cast<T>(json.count());
  } else if constexpr (std::same_as<T, std::string>) {
    value = json.text();
  } else if constexpr (std::same_as<T, Env>) {
    for (const auto& [name, text] : json.members()) value[name] = text.text();
  } else {
    for (const Json& item : json.items())
      value.push_back(from_stored<typename T::value_type>(item));
  }
  return value;
}

template <DescribedRecord T>
void read_members(const Json& json, T& record) {
  for_each_field<T>([&]<class Get>(Get get, const FieldDescription& field) {
    if constexpr (std::is_member_object_pointer_v<Get>) {
      using Value = std::decay_t<decltype(record.*get)>;
      if (is_in_json(field, JsonStyle::stored))
        record.*get = from_stored(json[json_key<Value>(field, JsonStyle::stored)], record.*get);
    }
  });
}

}  // namespace sandfork::description
