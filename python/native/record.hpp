// Converts the described structs and enums. A struct is read from a dict of keyword arguments or
// from an object's attributes, and is written as the package's dataclass of its name.
#pragma once

#include <algorithm>
#include <type_traits>

#include <sandfork/environment.hpp>

#include "base/text/quantities.hpp"
#include "convert.hpp"

namespace sandfork::python {

using description::FieldDescription;
using description::ValueForm;

inline nb::object field_of(nb::handle record, const char* field, const char* name) {
  const bool is_dict = nb::isinstance<nb::dict>(record);
  if (is_dict ? !nb::borrow<nb::dict>(record).contains(field) : !nb::hasattr(record, field))
    refuse_type(name, std::string("a record with `") + field + "`", record);
  return is_dict ? nb::object(record[field]) : nb::object(record.attr(field));
}

template <class Value>
Value read_field(nb::handle value, const FieldDescription& field) {
  if constexpr (std::same_as<Value, std::string>) {
    if (field.form == ValueForm::bytes) return from_python<Bytes>(value, field.name).content;
    if (field.form == ValueForm::json)
      return from_python<Value>(import_from("json", "dumps")(value), field.name);
  } else if constexpr (std::same_as<Value, std::optional<std::uint64_t>>) {
    if (field.form == ValueForm::size && nb::isinstance<nb::str>(value))
      return parse_size(field.name, from_python<std::string>(value, field.name));
  }
  if constexpr (std::same_as<Value, EnvironmentOptions>) {
    return from_python<std::shared_ptr<Environment>>(value, field.name)->options();
  } else {
    return from_python<Value>(value, field.name);
  }
}

template <class Value>
nb::object write_field(Value value, const FieldDescription& field) {
  if constexpr (std::same_as<Value, std::string>) {
    if (field.form == ValueForm::bytes) return to_python<std::string_view>(value);
    if (field.form == ValueForm::json || field.form == ValueForm::json_object)
      return value.empty() ? nb::none() : import_from("json", "loads")(to_python(std::move(value)));
  }
  return to_python(std::move(value));
}

template <description::DescribedRecord T>
struct Convert<T> {
  using Description = description::RecordDescription<T>;

  static T from(nb::handle value, const char* name) {
    T record = description::blank_record<T>();
    read(value, name, Description::kRole == description::RecordRole::options, record);
    if constexpr (requires { record.stop = current_stop(); }) record.stop = current_stop();
    if constexpr (requires { record.on_progress; }) {
      // Progress is never dropped, since a notice may say that a protection is weaker than asked.
      if (!record.on_progress)
        record.on_progress = from_python<decltype(record.on_progress)>(
            import_from("sandfork._records", "log_progress"), name);
    }
    return record;
  }

  /// A keyword that is absent leaves the default. So does `None`, unless the member can be unset.
  static void read(nb::handle source, const char* name, bool is_keywords, T& record) {
    description::for_each_field<T>([&]<class Get>(Get get, const FieldDescription& field) {
      if constexpr (std::is_member_object_pointer_v<Get>) {
        if (field.has(description::kOnlyInJson)) return;
        auto& member = record.*get;
        using Value = std::decay_t<decltype(member)>;
        if constexpr (requires { Convert<Value>::read(source, name, true, member); }) {
          if (field.has(description::kFlattened)) {
            Convert<Value>::read(source, name, true, member);
            return;
          }
        }
        if (is_keywords && !nb::borrow<nb::dict>(source).contains(field.name)) return;
        if (const nb::object value = field_of(source, field.name, name); !value.is_none()) {
          member = read_field<Value>(value, field);
        } else if constexpr (requires { member.has_value(); }) {
          member.reset();
        }
      }
    });
  }

  static nb::object to(T record) {
    const nb::dict fields;
    // The computed fields come first, because the members are then moved out of the record.
    description::for_each_field<T>([&]<class Get>(Get get, const FieldDescription& field) {
      if constexpr (!std::is_member_object_pointer_v<Get>)
        fields[field.name] = write_field(std::invoke(get, record), field);
    });
    description::for_each_field<T>([&]<class Get>(Get get, const FieldDescription& field) {
      if constexpr (std::is_member_object_pointer_v<Get>) {
        if (!field.has(description::kOnlyInJson))
          fields[field.name] = write_field(std::move(record.*get), field);
      }
    });
    return import_from("sandfork", Description::kName)(**fields);
  }
};

/// An enum is the string that `to_string` gives, or `None` for a value that is not described.
template <description::DescribedEnum T>
struct Convert<T> {
  using Description = description::EnumDescription<T>;

  static T from(nb::handle value, const char* name) {
    const auto given = from_python<std::string>(value, name);
    std::string all;
    for (const T each : Description::values()) {
      if (to_string(each) == given) return each;
      all += (all.empty() ? "one of '" : ", '") + std::string(to_string(each)) + "'";
    }
    refuse(name, all, value);
  }

  static nb::object to(T value) {
    if (std::ranges::count(Description::values(), value) == 0) return nb::none();
    return to_python(std::string(to_string(value)));
  }
};

}  // namespace sandfork::python
