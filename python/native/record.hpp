// The library's structs and enums, member by member. A struct is read from a dict of keyword
// arguments or from an object's attributes, and is written as the package's dataclass of its name.
#pragma once

#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include "base/text/quantities.hpp"
#include "convert.hpp"

/// In the namespace `sandfork`. `bases` and `members` are lists in parentheses.
#define SANDFORK_RECORD(Type, bases, members) \
  BOOST_DESCRIBE_STRUCT(Type, bases, members) \
  constexpr const char* name_of(const Type*) { return #Type; }

namespace sandfork::python {

/// For a member whose type does not say how Python sees it.
enum class Form { plain, bytes, json, size };

struct Difference {
  /// Default: the member's.
  const char* name = nullptr;
  Form form = Form::plain;
};

template <auto Member>
inline constexpr Difference kDifference{};

/// Adds the fields that Python gets beside the members.
template <class T>
struct Derived {
  static void add(const nb::dict& /*fields*/, const T& /*record*/) {}
};

/// What a struct has before it is read.
template <class T>
T blank() {
  return {};
}

inline nb::object field_of(nb::handle record, const char* field, const char* name) {
  const bool is_dict = nb::isinstance<nb::dict>(record);
  if (is_dict ? !nb::borrow<nb::dict>(record).contains(field) : !nb::hasattr(record, field))
    refuse_type(name, std::string("a record with `") + field + "`", record);
  return is_dict ? nb::object(record[field]) : nb::object(record.attr(field));
}

template <class T>
  requires(boost::describe::has_describe_members<T>::value)
struct Convert<T> {
  using Members = boost::describe::describe_members<T, boost::describe::mod_public |
                                                           boost::describe::mod_inherited>;

  static T from(nb::handle value, const char* name) {
    T record = blank<T>();
    boost::mp11::mp_for_each<Members>([&]<class Member>(Member) {
      read<kDifference<Member::pointer>.form>(field_of(value, key<Member>(), name), key<Member>(),
                                              record.*Member::pointer);
    });
    if constexpr (requires { record.stop = current_stop(); }) record.stop = current_stop();
    if constexpr (requires { record.on_progress; }) {
      // A notice may say that a protection is weaker than was asked for.
      if (!record.on_progress)
        record.on_progress = from_python<decltype(record.on_progress)>(
            import_from("sandfork._records", "log_progress"), name);
    }
    return record;
  }

  static nb::object to(T record) {
    const nb::dict fields;
    Derived<T>::add(fields, record);
    boost::mp11::mp_for_each<Members>([&]<class Member>(Member) {
      fields[key<Member>()] =
          write<kDifference<Member::pointer>.form>(std::move(record.*Member::pointer));
    });
    return import_from("sandfork", name_of(&record))(**fields);
  }

 private:
  template <class Member>
  static constexpr const char* key() {
    constexpr const char* kOther = kDifference<Member::pointer>.name;
    return kOther != nullptr ? kOther : Member::name;
  }

  /// `None` leaves the default, unless the member can be unset.
  template <Form form, class Value>
  static void read(const nb::object& value, const char* name, Value& member) {
    if (value.is_none()) {
      if constexpr (requires { member.has_value(); }) member.reset();
    } else if constexpr (form == Form::bytes) {
      member = from_python<Bytes>(value, name).content;
    } else if constexpr (form == Form::json) {
      member = from_python<std::string>(import_from("json", "dumps")(value), name);
    } else if constexpr (form == Form::size) {
      member = nb::isinstance<nb::str>(value)
                   ? parse_size(name, from_python<std::string>(value, name))
                   : from_python<Value>(value, name);
    } else {
      member = from_python<Value>(value, name);
    }
  }

  template <Form form, class Value>
  static nb::object write(Value member) {
    if constexpr (form == Form::bytes) {
      return to_python<std::string_view>(member);
    } else if constexpr (form == Form::json) {
      return member.empty() ? nb::none() : import_from("json", "loads")(to_python(member));
    } else {
      return to_python(std::move(member));
    }
  }
};

/// As the command line and the records spell it.
template <class T>
  requires(boost::describe::has_describe_enumerators<T>::value)
struct Convert<T> {
  using Enumerators = boost::describe::describe_enumerators<T>;

  static T from(nb::handle value, const char* name) {
    const auto given = from_python<std::string>(value, name);
    std::optional<T> found;
    std::string all;
    boost::mp11::mp_for_each<Enumerators>([&](auto each) {
      if (spelling(each.value) == given) found = each.value;
      all += (all.empty() ? "one of '" : ", '") + spelling(each.value) + "'";
    });
    if (!found) refuse(name, all, value);
    return *found;
  }

  static nb::object to(T value) { return to_python(spelling(value)); }

 private:
  static std::string spelling(T value) {
    if constexpr (requires { to_string(value); }) {
      return std::string(to_string(value));
    } else {
      return boost::describe::enum_to_string(value, "");
    }
  }
};

}  // namespace sandfork::python
