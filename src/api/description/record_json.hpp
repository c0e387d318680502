// Turns a described record into the JSON that `--json` prints. A time is in ISO 8601, and a
// duration is in whole milliseconds under a key that ends with `_ms`.
#pragma once

#include <chrono>
#include <functional>

#include "api/description/sandbox_results.hpp"
#include "base/json/json.hpp"
#include "base/text/quantities.hpp"

namespace sandfork::description {

template <class T>
concept Duration = std::convertible_to<T, std::optional<std::chrono::nanoseconds>>;

template <DescribedRecord T>
Json record_json(const T& record);

template <class T>
Json value_json(const T& value) {
  if constexpr (DescribedRecord<T>) {
    return record_json(value);
  } else if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? value_json(*value) : Json();
  } else if constexpr (Duration<T>) {
    return std::chrono::round<std::chrono::milliseconds>(value).count();
  } else if constexpr (std::same_as<T, Time>) {
    return format_time(value);
  } else if constexpr (std::same_as<T, HostPort>) {
    return value.host == value.inside ? Json(value.host) : Json(to_string(value));
  } else if constexpr (std::same_as<T, Headers>) {
    return Env(value.begin(), value.end());
  } else if constexpr (std::convertible_to<T, Json>) {
    return value;
  } else {
    return array_of(value, &value_json<typename T::value_type>);
  }
}

inline Json::Member json_member(const FieldDescription& field, bool is_duration,
                                const Json& value) {
  const std::string key = field.json_key != nullptr ? field.json_key : field.name;
  const bool is_null = field.has(kNullIfEmpty) && (value == Json("") || value == Json(0));
  return {is_duration ? key + "_ms" : key, is_null ? Json() : value};
}

template <DescribedRecord T>
Json record_json(const T& record) {
  std::vector<Json::Member> members;
  for_each_field<T>([&](auto get, const FieldDescription& field) {
    if (field.has(kNotInJson)) return;
    const auto& value = std::invoke(get, record);
    members.push_back(
        json_member(field, Duration<std::decay_t<decltype(value)>>, value_json(value)));
  });
  return Json::object(members);
}

}  // namespace sandfork::description
