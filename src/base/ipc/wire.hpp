// Encodes the messages between our own processes, which share an architecture.
//
// A message is a struct with a number, `kType`, and a static `fields(m)` that ties its members. A
// field is a number, an enum, nanoseconds, a string, a vector, an optional, a pair, a map, or a
// nested struct with `fields`. Fields are written in order, with no names and no padding.
//
// Keepers and guests outlive the program that started them, so the two ends of a channel can be of
// different releases. These rules keep them compatible:
//
// - Never change the `fields` of a released struct, and never reuse a message's number. A message
//   that lacks any part of its `fields` is malformed.
// - Append a new field to the message's `added_fields(m)`, with a default that means what the
//   message meant without it. A reader gives missing added fields their defaults, and ignores any
//   bytes after the fields that it knows.
// - A writer leaves off the trailing added fields that have their defaults. Readers from before
//   `added_fields` refuse extra bytes, so they fail only when a new field is actually used.
// - A nested struct has no length of its own, so it cannot gain a field, even if it is also sent as
//   a message. That fails to compile. Add the field to each message that contains the struct.
// - If an older reader must not ignore the field, such as a new restriction, define a message with
//   a new number instead. An older keeper answers that with the error `unsupported`.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace sandfork::wire {

template <class T>
concept Scalar =
    std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::chrono::nanoseconds>;

template <class T>
concept Record = std::is_empty_v<T> || requires(T& value) { T::fields(value); };

template <class T>
concept Message = Record<T> && requires { std::uint32_t{T::kType}; };

/// A message that consists of its number alone.
template <std::uint32_t Number>
struct Empty {
  static constexpr std::uint32_t kType = Number;
};

template <class T>
concept HasAddedFields = requires(T& value) { T::added_fields(value); };

template <Record T>
auto required_fields([[maybe_unused]] T& record) {
  if constexpr (std::is_empty_v<T>) {
    return std::tuple();
  } else {
    return T::fields(record);
  }
}

[[noreturn]] void fail_malformed();

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(&out) {}

  template <Scalar T>
  void put(T value) {
    out_->append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(std::string_view bytes) {
    put(static_cast<std::uint32_t>(bytes.size()));
    out_->append(bytes);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(static_cast<std::uint32_t>(items.size()));
    for (const T& item : items) put(item);
  }
  template <class First, class Second>
  void put(const std::pair<First, Second>& pair) {
    put(pair.first);
    put(pair.second);
  }
  void put(const std::map<std::string, std::string>& items) {
    put(static_cast<std::uint32_t>(items.size()));
    for (const auto& item : items) put(item);
  }
  template <Record T>
  void put(const T& record) {
    static_assert(!HasAddedFields<T>, "a nested struct cannot gain a field");
    put_each(required_fields(record));
  }

  template <Record T>
  void put_message(const T& message) {
    put_each(required_fields(message));
    if constexpr (HasAddedFields<T>) {
      const T defaults{};
      std::size_t end = out_->size();
      const auto put_added = [&](const auto& field, const auto& default_value) {
        const std::size_t start = out_->size();
        put(field);
        std::string default_bytes;
        Encoder(default_bytes).put(default_value);
        if (std::string_view(*out_).substr(start) != default_bytes) end = out_->size();
      };
      const auto added = T::added_fields(message);
      [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        (put_added(std::get<Index>(added), std::get<Index>(T::added_fields(defaults))), ...);
      }(std::make_index_sequence<std::tuple_size_v<decltype(added)>>());
      out_->resize(end);
    }
  }

 private:
  void put_each(const auto& fields) {
    std::apply([&](const auto&... field) { (this->put(field), ...); }, fields);
  }

  std::string* out_;
};

/// Trusts no length: memory grows only as bytes are consumed. A `string_view` points into the
/// input.
class Decoder {
 public:
  explicit Decoder(std::string_view in) : in_(in) {}

  template <Scalar T>
  void get(T& value) {
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  }
  void get(bool& value) { value = next<std::uint8_t>() != 0; }
  void get(std::string_view& bytes) { bytes = take(next<std::uint32_t>()); }
  void get(std::string& bytes) { bytes = next<std::string_view>(); }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) value = next<T>();
  }
  template <class T>
  void get(std::vector<T>& items) {
    for (auto left = next<std::uint32_t>(); left > 0; --left) items.push_back(next<T>());
  }
  template <class First, class Second>
  void get(std::pair<First, Second>& pair) {
    get(pair.first);
    get(pair.second);
  }
  void get(std::map<std::string, std::string>& items) {
    for (auto left = next<std::uint32_t>(); left > 0; --left) get(items[next<std::string>()]);
  }
  template <Record T>
  void get(T& record) {
    static_assert(!HasAddedFields<T>, "a nested struct cannot gain a field");
    get_each(required_fields(record));
  }

  template <Record T>
  void get_message(T& message) {
    get_each(required_fields(message));
    if constexpr (HasAddedFields<T>) {
      const auto get_added = [&]<class Field>(Field& field) {
        if (!in_.empty()) field = next<Field>();
      };
      std::apply([&](auto&... field) { (get_added(field), ...); }, T::added_fields(message));
    }
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  void get_each(const auto& fields) {
    std::apply([&](auto&... field) { (this->get(field), ...); }, fields);
  }

  std::string_view take(std::size_t count) {
    if (count > in_.size()) fail_malformed();
    const std::string_view bytes = in_.substr(0, count);
    in_.remove_prefix(count);
    return bytes;
  }

  std::string_view in_;
};

template <Record T>
std::string encode(const T& message) {
  std::string bytes;
  Encoder(bytes).put_message(message);
  return bytes;
}

template <Record T>
T decode(std::string_view bytes) {
  T message{};
  Decoder(bytes).get_message(message);
  return message;
}

}  // namespace sandfork::wire
