// The bytes of a message between our own processes, which share an architecture.
//
// A message is a struct with a `kType` and a static `fields(message)` that ties its members. A
// field is a number, an enum, a string, a vector, an optional, a pair, a map, or a struct with
// `fields`.
#pragma once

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
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
concept Record = std::is_empty_v<T> || requires(T& value) { T::fields(value); };

template <class T>
concept Message = Record<T> && requires { std::uint32_t{T::kType}; };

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
  void put([[maybe_unused]] const T& record) {
    if constexpr (!std::is_empty_v<T>) {
      std::apply([this](const auto&... field) { (this->put(field), ...); }, T::fields(record));
    }
  }

 private:
  std::string* out_;
};

/// Trusts no length: memory grows only as bytes are consumed. A `string_view` points into the
/// input.
class Decoder {
 public:
  explicit Decoder(std::string_view in) : in_(in) {}

  bool at_end() const { return in_.empty(); }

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
  void get([[maybe_unused]] T& record) {
    if constexpr (!std::is_empty_v<T>) {
      std::apply([this](auto&... field) { (this->get(field), ...); }, T::fields(record));
    }
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(std::size_t count) {
    if (count > in_.size()) fail_malformed();
    const std::string_view bytes = in_.substr(0, count);
    in_.remove_prefix(count);
    return bytes;
  }

  std::string_view in_;
};

template <Record T>
std::string encode(const T& record) {
  std::string bytes;
  Encoder(bytes).put(record);
  return bytes;
}

template <Record T>
T decode(std::string_view bytes) {
  Decoder decoder(bytes);
  T record = decoder.next<T>();
  if (!decoder.at_end()) fail_malformed();
  return record;
}

}  // namespace sandfork::wire
