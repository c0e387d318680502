// Converts plain values between the library and Python. A value of the wrong type gets an error
// that names its argument.
#pragma once

#include <chrono>
#include <concepts>
#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sandfork/types.hpp>

#include "api/description/describe.hpp"
#include "handle.hpp"

namespace sandfork::python {

using description::Bytes;
using description::HeldByHandle;
using description::kHandleName;

/// Each specialisation has `static T from(nb::handle value, const char* name)`, `static nb::object
/// to(T value)`, or both.
template <class T>
struct Convert;

template <class T>
T from_python(nb::handle value, const char* name) {
  return Convert<T>::from(value, name);
}

template <class T>
nb::object to_python(T value) {
  return Convert<T>::to(std::move(value));
}

[[noreturn]] void refuse_type(const char* name, const std::string& expected, nb::handle value);
[[noreturn]] void refuse(const char* name, const std::string& expected, nb::handle value);
/// Returns the items of any collection except a text, which is nearly always a mistake.
nb::list items_of(nb::handle value, const char* name);
nb::dict mapping_of(nb::handle value, const char* name);
std::uint64_t whole_number(nb::handle value, const char* name, std::uint64_t most);
/// Reads a number or a `timedelta`.
double seconds_of(nb::handle value, const char* name);

/// A string is read from `str`, `bytes` or a path. It is written as `str`, in which bytes that are
/// not UTF-8 are escaped as in the names that `os` gives.
template <>
struct Convert<std::string> {
  static std::string from(nb::handle value, const char* name);
  static nb::object to(std::string_view bytes);
};

/// What the library passes as a view is a piece of a stream.
template <>
struct Convert<std::string_view> {
  static nb::object to(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }
};

template <>
struct Convert<Bytes> {
  /// A path is refused, since whoever gives one means the file's content and not its name.
  static Bytes from(nb::handle value, const char* name) {
    if (nb::hasattr(value, "__fspath__")) refuse_type(name, "str or bytes", value);
    return {from_python<std::string>(value, name)};
  }
  static nb::object to(const Bytes& bytes) { return to_python<std::string_view>(bytes.content); }
};

template <>
struct Convert<std::filesystem::path> {
  static std::filesystem::path from(nb::handle value, const char* name);
};

template <>
struct Convert<bool> {
  static bool from(nb::handle value, const char* name);
  static nb::object to(bool value) { return nb::bool_(value); }
};

template <>
struct Convert<double> {
  static double from(nb::handle value, const char* name);
  static nb::object to(double value) { return nb::float_(value); }
};

template <std::integral T>
struct Convert<T> {
  static T from(nb::handle value, const char* name) {
    return static_cast<T>(whole_number(value, name, std::numeric_limits<T>::max()));
  }
  static nb::object to(T value) { return nb::int_(value); }
};

template <class Count, class Unit>
struct Convert<std::chrono::duration<Count, Unit>> {
  using Duration = std::chrono::duration<Count, Unit>;
  using Seconds = std::chrono::duration<double>;

  static Duration from(nb::handle value, const char* name) {
    return std::chrono::round<Duration>(Seconds(seconds_of(value, name)));
  }
  static nb::object to(Duration value) { return nb::float_(Seconds(value).count()); }
};

template <>
struct Convert<Time> {
  static Time from(nb::handle value, const char* name);
  static nb::object to(Time time);
};

template <class T>
struct Convert<std::optional<T>> {
  static std::optional<T> from(nb::handle value, const char* name) {
    return value.is_none() ? std::nullopt : std::optional(from_python<T>(value, name));
  }
  static nb::object to(std::optional<T> value) {
    return value ? to_python(std::move(*value)) : nb::none();
  }
};

template <class T>
struct Convert<std::vector<T>> {
  static std::vector<T> from(nb::handle value, const char* name) {
    std::vector<T> all;
    for (const nb::handle item : items_of(value, name)) all.push_back(from_python<T>(item, name));
    return all;
  }
  static nb::object to(std::vector<T> all) {
    nb::list list;
    for (T& item : all) list.append(to_python(std::move(item)));
    return list;
  }
};

template <class T>
struct Convert<std::map<std::string, T>> {
  static std::map<std::string, T> from(nb::handle value, const char* name) {
    std::map<std::string, T> all;
    for (const auto [key, item] : mapping_of(value, name))
      all.emplace(from_python<std::string>(key, name), from_python<T>(item, name));
    return all;
  }
  static nb::object to(const std::map<std::string, T>& all) {
    nb::dict dict;
    for (const auto& [key, item] : all) dict[to_python(key)] = to_python(item);
    return dict;
  }
};

template <>
struct Convert<Headers> {
  static nb::object to(const Headers& headers) {
    return to_python(Env(headers.begin(), headers.end()));
  }
};

SharedObject function_of(nb::handle value, const char* name);

template <class Result, class... Arguments>
struct Convert<std::function<Result(Arguments...)>> {
  static std::function<Result(Arguments...)> from(nb::handle value, const char* name) {
    if (value.is_none()) return nullptr;
    return [=, function = function_of(value, name)](Arguments... arguments) {
      const auto call = [&] { return invoke(function, nb::make_tuple(pass(arguments)...)); };
      if constexpr (std::is_void_v<Result>) {
        NativeCall::call_back(call);
      } else {
        Result result;
        NativeCall::call_back([&] { result = from_python<Result>(call(), name); });
        return result;
      }
    };
  }

  /// Passes a const reference, so that a `Convert` can tell that it must not keep the argument.
  template <class T>
  static nb::object pass(const T& argument) {
    return Convert<T>::to(argument);
  }
};

template <HeldByHandle T>
struct Convert<std::shared_ptr<T>> {
  static std::shared_ptr<T> from(nb::handle value, const char* name) {
    return std::static_pointer_cast<T>(Handle::unwrap(kHandleName<T>, value, name));
  }
  static nb::object to(std::shared_ptr<T> object) {
    return Handle::wrap(kHandleName<T>, std::move(object));
  }
};

template <HeldByHandle T>
struct Convert<T> {
  static T from(nb::handle value, const char* name) {
    return *from_python<std::shared_ptr<T>>(value, name);
  }
  static nb::object to(T object) { return to_python(std::make_shared<T>(std::move(object))); }
};

}  // namespace sandfork::python
