// A JSON value for reading what other programs write, in which any part may be missing or of
// another type. It also keeps nlohmann's header, which is slow to compile, in one file.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace sandfork {

/// A value is immutable and cheap to copy. What is missing is null, and a value of the wrong type
/// reads as empty, 0 or false.
class Json {
 public:
  using Member = std::pair<std::string, Json>;

  Json() = default;
  // NOLINTBEGIN(google-explicit-constructor): so that documents can be written as literals.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool truth);
  Json(double number);
  Json(std::int64_t number);
  template <std::integral Number>
  Json(Number number) : Json(static_cast<std::int64_t>(number)) {}
  Json(const std::vector<Json>& items);
  Json(const std::vector<std::string>& texts);
  Json(const std::map<std::string, std::string>& texts);
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  static Json object(const std::vector<Member>& members = {});
  static Json array(const std::vector<Json>& items = {}) { return items; }

  /// A parsed value takes up to this many bytes beside its text, even if that is only `{}`. So a
  /// limit on a document's length alone does not keep its memory small.
  static constexpr std::size_t kBytesPerValue = 192;
  static constexpr std::size_t kMostValues = 1'000'000;
  /// The limit for the files that we wrote ourselves, which must always open.
  static constexpr std::size_t kAnyNumberOfValues = SIZE_MAX;

  /// The size of a document. Measuring it takes no memory, and does not check its syntax.
  struct Shape {
    /// The number of values. An empty array or object counts as two.
    std::size_t values = 1;
    std::size_t depth = 0;
  };
  static Shape shape_of(std::string_view text);

  /// Returns null unless the text is JSON, at most 128 deep and with at most `most_values` values.
  static Json parse(std::string_view text, std::size_t most_values = kMostValues);
  /// Returns where and why `parse` refuses the text, without quoting it, or "" if it does not.
  static std::string problem_in(std::string_view text, std::size_t most_values = kMostValues);

  bool is_null() const;
  bool is_text() const;
  bool is_number() const;
  bool is_object() const;
  bool is_array() const;

  Json operator[](std::string_view key) const;
  std::vector<Json> items() const;
  std::vector<Member> members() const;
  std::string text() const;
  std::vector<std::string> texts() const;
  bool is_true() const;
  double number() const;
  /// Returns the number as a whole number, or 0 if it is negative.
  std::uint64_t count() const;

  /// Returns a copy of an object, with these members added or replaced.
  Json with(const std::vector<Member>& members) const;
  /// Returns a copy of an object without its null members.
  Json compact() const;
  /// Returns whether any string in the value, at any depth, contains `part`.
  bool mentions(std::string_view part) const;
  /// Returns a copy in which `change` has been applied to each string and each key, at any depth.
  Json with_texts(const std::function<std::string(const std::string&)>& change) const;
  bool operator==(const Json& other) const;

  /// Returns the JSON on one line. Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;
  /// Returns indented JSON with a final line end, in ASCII so that it cannot control a terminal.
  std::string pretty() const;
  /// Returns a string as it is, "" for null, and JSON for any other value.
  std::string display() const;

 private:
  explicit Json(std::shared_ptr<const nlohmann::json> node) : node_(std::move(node)) {}
  static Json owning(nlohmann::json node);
  Json part(const nlohmann::json& inner) const;
  const nlohmann::json& node() const;

  std::shared_ptr<const nlohmann::json> node_;
};

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, const Convert& convert) {
  std::vector<Json> converted;
  converted.reserve(items.size());
  for (const Item& item : items) converted.push_back(convert(item));
  return converted;
}

}  // namespace sandfork
